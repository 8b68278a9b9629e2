"""The admission policy that keeps a controller, such as Argo CD, from making a freed load balancer again.

A runner that dies leaves it behind. So it lets Terraform's providers through, and it expires.
"""

from datetime import UTC, datetime

from tfstage.kubernetes.client import ApiClient, Json

NAME = "tfstage-frees-load-balancers"
EXTERNAL_DNS = "(^|/)external-dns([:@]|$)"  # finds its image, in Python and in a policy alike
_VERSION = "admissionregistration.k8s.io/v1"
POLICIES, BINDINGS = (
    f"/apis/{_VERSION}/validatingadmissionpolicies",
    f"/apis/{_VERSION}/validatingadmissionpolicybindings",
)
_MESSAGE = (
    "tfstage is about to delete this cluster. If that run has died, run: "
    f"kubectl --context CONTEXT delete validatingadmissionpolicy,validatingadmissionpolicybinding {NAME}"
)
_RULE = {
    "apiGroups": ["", "networking.k8s.io", "gateway.networking.k8s.io"],
    "apiVersions": ["*"],
    "operations": ["CREATE"],
    "resources": ["services", "ingresses", "gateways"],
}
_MAKES_NONE = "request.resource.resource == 'services' && object.spec.type != 'LoadBalancer'"
_IS_ANOTHER_POD = (
    "request.resource.resource == 'pods' && "
    f"!object.spec.containers.exists(one, one.image.matches('{EXTERNAL_DNS}'))"
)
# These are the names under which the kubernetes, helm and kubectl providers write.
_BY_A_PROVIDER = (
    "has(object.metadata.managedFields) && "
    "object.metadata.managedFields.exists(one, one.manager.matches('(?i)^(hashicorp|terraform|opentofu)'))"
)


def parts(expiry: float, bars_external_dns: bool) -> dict[str, Json]:
    """The objects of a fence that holds until this time, by the path of their collection.

    It can also keep external-dns from starting again.
    """
    end = datetime.fromtimestamp(expiry, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    is_late = f"timestamp(object.metadata.creationTimestamp) > timestamp('{end}')"
    allowed = " || ".join(f"({one})" for one in (_MAKES_NONE, _IS_ANOTHER_POD, _BY_A_PROVIDER, is_late))
    pods = [_RULE | {"apiGroups": [""], "resources": ["pods"]}] if bars_external_dns else []
    policy = {
        "matchConstraints": {"resourceRules": [_RULE, *pods]},
        "validations": [{"expression": allowed, "message": f"{_MESSAGE} (or wait until {end})"}],
    }
    binding = {"policyName": NAME, "validationActions": ["Deny"]}
    return {
        POLICIES: _part("ValidatingAdmissionPolicy", policy),
        BINDINGS: _part("ValidatingAdmissionPolicyBinding", binding),
    }


def is_up(client: ApiClient) -> bool:
    """Whether the fence refuses a load balancer now. A policy takes a moment to come into force."""
    service = {"metadata": {"name": NAME}, "spec": {"type": "LoadBalancer", "ports": [{"port": 443}]}}
    return _MESSAGE in client.refusal_of("/api/v1/namespaces/default/services", service)


def _part(kind: str, spec: Json) -> Json:
    return {"apiVersion": _VERSION, "kind": kind, "metadata": {"name": NAME}, "spec": spec}
