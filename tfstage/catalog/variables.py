"""The environment variables that the kubernetes, helm and kubectl providers read."""

# The variable that stands in for each argument.
PROVIDER_VARIABLES = {
    "host": "KUBE_HOST",
    "username": "KUBE_USER",
    "password": "KUBE_PASSWORD",
    "insecure": "KUBE_INSECURE",
    "tls_server_name": "KUBE_TLS_SERVER_NAME",
    "client_certificate": "KUBE_CLIENT_CERT_DATA",
    "client_key": "KUBE_CLIENT_KEY_DATA",
    "cluster_ca_certificate": "KUBE_CLUSTER_CA_CERT_DATA",
    "config_path": "KUBE_CONFIG_PATH",
    "config_context": "KUBE_CTX",
    "config_context_auth_info": "KUBE_CTX_AUTH_INFO",
    "config_context_cluster": "KUBE_CTX_CLUSTER",
    "token": "KUBE_TOKEN",
    "proxy_url": "KUBE_PROXY_URL",
    "load_config_file": "KUBE_LOAD_CONFIG_FILE",
}

# Those that give a provider without an address some server. Every pod has the last.
FALLBACK_VARIABLES = ("KUBE_CONFIG_PATH", "KUBE_CONFIG_PATHS", "KUBE_HOST", "KUBERNETES_SERVICE_HOST")
