"""The admission policy that keeps a controller, such as Argo CD, from making a freed load balancer again."""

from tfstage.kubernetes.client import ApiClient, Json

NAME = "tfstage-frees-load-balancers"
_VERSION = "admissionregistration.k8s.io/v1"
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
_POLICY = {
    "matchConstraints": {"resourceRules": [_RULE]},
    "validations": [
        {
            "expression": "request.resource.resource == 'services' && object.spec.type != 'LoadBalancer'",
            "message": _MESSAGE,
        }
    ],
}


def _part(kind: str, spec: Json) -> Json:
    return {"apiVersion": _VERSION, "kind": kind, "metadata": {"name": NAME}, "spec": spec}


# The objects of the fence, by the path of their collection.
PARTS = {
    f"/apis/{_VERSION}/validatingadmissionpolicies": _part("ValidatingAdmissionPolicy", _POLICY),
    f"/apis/{_VERSION}/validatingadmissionpolicybindings": _part(
        "ValidatingAdmissionPolicyBinding", {"policyName": NAME, "validationActions": ["Deny"]}
    ),
}


def is_up(client: ApiClient) -> bool:
    """Whether the fence refuses a load balancer now. A policy takes a moment to come into force."""
    service = {"metadata": {"name": NAME}, "spec": {"type": "LoadBalancer", "ports": [{"port": 443}]}}
    return _MESSAGE in client.refusal_of("/api/v1/namespaces/default/services", service)
