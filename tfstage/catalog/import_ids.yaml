# Import ID formats. The first rule whose `types` hold the resource type decides; * matches any text.
#   message  a regular expression for the error text; its named groups fill what the plan does not know
#   formats  the first that can be filled is the ID. {a.0.b} is a planned attribute or a named group,
#            and {a|text} uses the text where the attribute is planned as null or empty
#   find     a command that lists such objects, for when no format can be filled

# No importer: most of these patch an object that something else owns.
- types: [kubernetes_annotations, kubernetes_labels, kubernetes_node_taint, kubernetes_env, kubernetes_*_v1_data,
          kubernetes_token_request*, kubernetes_endpoint_slice*, kubernetes_certificate_signing_request*]
  formats: []

- types: [kubernetes_manifest]
  message: 'resource "(?:(?P<namespace>[^"/]+)?/)?(?P<name>[^"/]+)" already exists'
  formats:
    - apiVersion={manifest.apiVersion},kind={manifest.kind},namespace={namespace},name={name}
    - apiVersion={manifest.apiVersion},kind={manifest.kind},name={name}
    - apiVersion={manifest.apiVersion},kind={manifest.kind},namespace={manifest.metadata.namespace},name={manifest.metadata.name}
    - apiVersion={manifest.apiVersion},kind={manifest.kind},name={manifest.metadata.name}

# Cluster-scoped
- types: [kubernetes_namespace*, kubernetes_cluster_role*, kubernetes_storage_class*, kubernetes_persistent_volume,
          kubernetes_persistent_volume_v1, kubernetes_priority_class*, kubernetes_ingress_class*,
          kubernetes_csi_driver*, kubernetes_api_service*, kubernetes_runtime_class*,
          kubernetes_pod_security_policy*, kubernetes_*_webhook_configuration*, kubernetes_*_admission_policy*]
  message: &named '"(?P<name>[^" ]+)" already exists'
  formats: ["{metadata.0.name}", "{name}"]

- types: [kubernetes_*]
  message: *named
  formats: ["{metadata.0.namespace|default}/{metadata.0.name}", "{metadata.0.namespace|default}/{name}"]

- types: [helm_release]
  formats: ["{namespace|default}/{name}"]

- types: [kubectl_manifest]
  formats:
    - "{api_version}//{kind}//{name}//{override_namespace}"
    - "{api_version}//{kind}//{name}//{namespace}"
    - "{api_version}//{kind}//{name}"

- types: [azurerm_kubernetes_cluster, azurerm_kubernetes_automatic_cluster]
  message: >-
    resource with the ID "(?P<found>[^"]+)" already exists|Subscription: "(?P<subscription>[^"]+)"
    Resource Group Name: "(?P<resource_group_name>[^"]+)" \w+ Cluster Name: "(?P<name>[^"]+)"
  formats:
    - "{found}"
    - /subscriptions/{subscription}/resourceGroups/{resource_group_name}/providers/Microsoft.ContainerService/managedClusters/{name}

- types: [azurerm_*, azapi_resource]
  message: 'resource with the ID "(?P<found>[^"]+)" already exists'
  formats: ["{found}"]

- types: [aws_eks_cluster]
  message: 'Cluster already exists with name: (?P<name>[\w-]+)'
  formats: ["{name}"]

- types: [aws_eks_access_entry]
  message: 'creating EKS Access Entry \((?P<found>[^)]+)\)'
  formats: ["{found}", "{cluster_name}:{principal_arn}"]

- types: [aws_eks_node_group]
  message: 'creating EKS Node Group \((?P<found>[^)]+:[^)]+)\)'
  formats: ["{found}", "{cluster_name}:{node_group_name}"]

- types: [aws_eks_addon]
  message: 'creating EKS Add-On \((?P<found>[^)]+:[^)]+)\)'
  formats: ["{found}", "{cluster_name}:{addon_name}"]

- types: [aws_eks_fargate_profile]
  formats: ["{cluster_name}:{fargate_profile_name}"]

- types: [aws_cloudwatch_log_group]
  message: 'Log Group [(''](?P<name>[^)'' ]+)'
  formats: ["{name}"]

- types: [google_container_node_pool]
  message: '(?P<found>projects/[^/ ]+/(?:locations|zones)/[^/ ]+/clusters/[^/ ]+/nodePools/[\w-]+)'
  formats: ["{found}"]

- types: [google_container_cluster]
  message: 'Already exists: projects/(?P<project>[^/ ]+)/(?:locations|zones)/(?P<location>[^/ ]+)/clusters/(?P<name>[\w-]+)'
  formats: ["projects/{project}/locations/{location}/clusters/{name}", "{location}/{name}"]

- types: [postgresql_role, postgresql_database]
  message: '(?:role|database) "(?P<name>[^"]+)" already exists'
  formats: ["{name}"]

- types: [vault_mount, vault_auth_backend, vault_*_auth_backend, vault_*_secret_backend]
  message: 'path is already in use at (?P<found>\S+)/'
  formats: ["{path}", "{found}"]

- {types: [azurerm_*, azapi_resource], find: 'az resource list --output tsv --query "[].id"'}
- {types: [aws_eks_cluster], find: aws eks list-clusters}
- {types: [aws_cloudwatch_log_group], find: aws logs describe-log-groups}
- {types: [google_container_cluster], find: gcloud container clusters list}
- {types: [digitalocean_kubernetes_cluster], find: doctl kubernetes cluster list}
- {types: [linode_lke_cluster], find: linode-cli lke clusters-list}
- {types: [scaleway_k8s_cluster], find: scw k8s cluster list}
- {types: [helm_release], find: helm list --kube-context CONTEXT --all-namespaces}
