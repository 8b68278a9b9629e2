"""Names for what parts/ declares."""

CLUSTER = "digitalocean_kubernetes_cluster.main"
STAND_IN = "terraform_data.cluster"

# Replaces either kind of cluster.
ELSEWHERE = "-var=region=ams3"
ALLOW_CLUSTER = f"--allow-replace={CLUSTER}"
ALLOW_STAND_IN = f"--allow-replace={STAND_IN}"

# Kubernetes API paths.
NAMESPACE = "/api/v1/namespaces/app"
SETTINGS = f"{NAMESPACE}/configmaps/settings"
INGRESS = f"{NAMESPACE}/services/ingress"
WIDGET = "/apis/example.com/v1/namespaces/app/widgets/first"
