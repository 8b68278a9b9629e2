# What tfstage knows about resource and provider types. The roles are model-labelled.
# Every run reads this file. hosts.py explains the keys; in the lists of names, * matches any text.

families:
  - noun: cluster
    providers: [kubernetes, helm, kubectl, flux, kustomization, k8s, carvel, argocd]
    types:
      aws_eks_cluster:
        unique: [name, region]
        endpoint: [endpoint]
        protection: [deletion_protection]
        attached: [aws_eks_node_group, aws_eks_addon, aws_eks_access_entry, aws_eks_access_policy_association,
                   aws_eks_fargate_profile, aws_eks_identity_provider_config, aws_eks_pod_identity_association]
      azurerm_kubernetes_cluster:
        unique: [name, resource_group_name]
        endpoint: [kube_config.0.host, kube_admin_config.0.host, fqdn, private_fqdn]
        takes_disks: node_resource_group
        attached: [azurerm_kubernetes_cluster_node_pool, azurerm_kubernetes_cluster_extension,
                   azurerm_kubernetes_flux_configuration, azurerm_kubernetes_cluster_trusted_access_role_binding]
      azurerm_kubernetes_automatic_cluster:
        unique: [name, resource_group_name]
        endpoint: [kube_config.0.host, kube_admin_config.0.host, fully_qualified_domain_name,
                   private_fully_qualified_domain_name]
        takes_disks: node_resource_group_id
      azurerm_redhat_openshift_cluster: {unique: [name, resource_group_name], endpoint: [api_server_profile.0.url]}
      google_container_cluster:
        unique: [name, location, project]
        endpoint: [endpoint, control_plane_endpoints_config.0.dns_endpoint_config.0.endpoint]
        protection: [deletion_protection]
        attached: [google_container_node_pool]
      digitalocean_kubernetes_cluster:
        endpoint: [endpoint, kube_config.0.host]
        attached: [digitalocean_kubernetes_node_pool]
        takes_disks: destroy_all_associated_resources
      linode_lke_cluster: {endpoint: [api_endpoints.0], attached: [linode_lke_node_pool]}
      scaleway_k8s_cluster:
        endpoint: [apiserver_url, kubeconfig.0.host]
        attached: [scaleway_k8s_pool]
        takes_disks: delete_additional_resources
      oci_containerengine_cluster:
        endpoint: [endpoints.0.public_endpoint, endpoints.0.private_endpoint, endpoints.0.kubernetes]
        attached: [oci_containerengine_node_pool, oci_containerengine_virtual_node_pool, oci_containerengine_addon]
      civo_kubernetes_cluster: {endpoint: [api_endpoint], attached: [civo_kubernetes_node_pool]}
      vultr_kubernetes: {endpoint: [endpoint], port: 6443, attached: [vultr_kubernetes_node_pools]}
      ovh_cloud_project_kube:
        endpoint: [kubeconfig_attributes.0.host, url]
        attached: [ovh_cloud_project_kube_nodepool, ovh_cloud_project_kube_iprestrictions, ovh_cloud_project_kube_oidc]
      exoscale_sks_cluster: {endpoint: [endpoint], attached: [exoscale_sks_nodepool]}
      ibm_container_cluster: {endpoint: [server_url], attached: [ibm_container_worker_pool, ibm_container_addons]}
      ibm_container_vpc_cluster: {endpoint: [master_url], attached: [ibm_container_vpc_worker_pool, ibm_container_addons]}
      alicloud_cs_managed_kubernetes:
        endpoint: [connections.api_server_internet, connections.api_server_intranet]
        protection: [deletion_protection]
        attached: [alicloud_cs_kubernetes_node_pool, alicloud_cs_kubernetes_addon]
      tencentcloud_kubernetes_cluster: {protection: [deletion_protection], attached: [tencentcloud_kubernetes_node_pool]}
      huaweicloud_cce_cluster: {attached: [huaweicloud_cce_node_pool, huaweicloud_cce_node, huaweicloud_cce_addon]}
      yandex_kubernetes_cluster:
        endpoint: [master.0.external_v4_endpoint, master.0.internal_v4_endpoint]
        attached: [yandex_kubernetes_node_group]
      openstack_containerinfra_cluster_v1: {endpoint: [api_address], attached: [openstack_containerinfra_nodegroup_v1]}
      ionoscloud_k8s_cluster: {attached: [ionoscloud_k8s_node_pool]}
      upcloud_kubernetes_cluster: {attached: [upcloud_kubernetes_node_group]}
      stackit_ske_cluster: {}
      rhcs_cluster_rosa_classic: {endpoint: [api_url], protection: [delete_protection], attached: [rhcs_machine_pool]}
      rhcs_cluster_rosa_hcp: {endpoint: [api_url], protection: [delete_protection], attached: [rhcs_hcp_machine_pool]}
      rancher2_cluster: {attached: [rancher2_node_pool]}
      rancher2_cluster_v2: {}
      rke_cluster: {endpoint: [api_server_url]}
      kind_cluster: {endpoint: [endpoint]}
      k3d_cluster: {endpoint: [credentials.0.host]}
      minikube_cluster: {endpoint: [host]}

  - noun: database
    providers: [postgresql, mysql, mssql, sqlserver]
    types:
      aws_db_instance: {unique: [identifier, region], endpoint: [endpoint], port: 5432, protection: [deletion_protection]}
      aws_rds_cluster:
        unique: [cluster_identifier, region]
        endpoint: [endpoint]
        port: 5432
        port_attribute: port
        protection: [deletion_protection]
        attached: [aws_rds_cluster_instance, aws_rds_cluster_endpoint]
      google_sql_database_instance:
        unique: [name, project]
        endpoint: [public_ip_address, private_ip_address]
        port: 5432
        port_by: {database_version: {POSTGRES: 5432, MYSQL: 3306, SQLSERVER: 1433}}
        protection: [deletion_protection, settings.0.deletion_protection_enabled]
        attached: [google_sql_database, google_sql_user, google_sql_ssl_cert]
      google_alloydb_cluster:
        unique: [cluster_id, location, project]
        protection: [deletion_protection]
        attached: [google_alloydb_instance, google_alloydb_user]
      azurerm_postgresql_flexible_server:
        unique: [name]
        endpoint: [fqdn]
        port: 5432
        attached: [azurerm_postgresql_flexible_server_database, azurerm_postgresql_flexible_server_firewall_rule,
                   azurerm_postgresql_flexible_server_configuration]
      azurerm_postgresql_server:
        unique: [name]
        endpoint: [fqdn]
        port: 5432
        attached: [azurerm_postgresql_database, azurerm_postgresql_firewall_rule]
      azurerm_mysql_flexible_server:
        unique: [name]
        endpoint: [fqdn]
        port: 3306
        attached: [azurerm_mysql_flexible_database, azurerm_mysql_flexible_server_firewall_rule]
      azurerm_mssql_server:
        unique: [name]
        endpoint: [fully_qualified_domain_name]
        port: 1433
        attached: [azurerm_mssql_database, azurerm_mssql_firewall_rule]
      azurerm_mssql_managed_instance:
        unique: [name]
        endpoint: [fqdn]
        port: 1433
        attached: [azurerm_mssql_managed_database, azurerm_mssql_managed_instance_active_directory_administrator,
                   azurerm_mssql_managed_instance_security_alert_policy,
                   azurerm_mssql_managed_instance_start_stop_schedule,
                   azurerm_mssql_managed_instance_transparent_data_encryption,
                   azurerm_mssql_managed_instance_vulnerability_assessment]
      digitalocean_database_cluster:
        unique: [name]
        endpoint: [host]
        port: 25060
        port_attribute: port
        attached: [digitalocean_database_db, digitalocean_database_user, digitalocean_database_firewall,
                   digitalocean_database_connection_pool]
      scaleway_rdb_instance:
        endpoint: [endpoint_ip]
        port: 5432
        port_attribute: endpoint_port
        attached: [scaleway_rdb_database, scaleway_rdb_user, scaleway_rdb_acl]
      aiven_pg:
        <<: &aiven
          unique: [service_name, project]
          endpoint: [service_host]
          port: 443
          port_attribute: service_port
          protection: [termination_protection]
        attached: [aiven_pg_database, aiven_pg_user, aiven_connection_pool]
      aiven_mysql: {<<: *aiven, attached: [aiven_mysql_database, aiven_mysql_user]}
      linode_database_postgresql_v2: &linode
        {endpoint: [host_primary], port: 5432, port_attribute: port, attached: [linode_database_access_controls]}
      linode_database_mysql_v2: {<<: *linode, port: 3306}
      ovh_cloud_project_database:
        endpoint: [endpoints.0.domain]
        port: 5432
        port_attribute: endpoints.0.port
        protection: [deletion_protection]
        attached: [ovh_cloud_project_database_database, ovh_cloud_project_database_user,
                   ovh_cloud_project_database_postgresql_user]
      vultr_database:
        endpoint: [public_host, host]
        port: 5432
        port_attribute: port
        attached: [vultr_database_db, vultr_database_user, vultr_database_connection_pool, vultr_database_topic,
                   vultr_database_quota, vultr_database_connector]

  - noun: database
    providers: [redis, clickhouse]
    types:
      aiven_valkey: {<<: *aiven, attached: [aiven_valkey_user]}
      aiven_dragonfly: *aiven
      aiven_clickhouse:
        {<<: *aiven, attached: [aiven_clickhouse_database, aiven_clickhouse_user, aiven_clickhouse_role, aiven_clickhouse_grant]}

  - noun: database
    providers: [redshift, postgresql]
    types:
      aws_redshift_cluster: {unique: [cluster_identifier, region], endpoint: [endpoint], port: 5439}

  - noun: database
    providers: [mongodb]
    types:
      aws_docdb_cluster:
        unique: [cluster_identifier, region]
        endpoint: [endpoint]
        port: 27017
        port_attribute: port
        protection: [deletion_protection]
        attached: [aws_docdb_cluster_instance]
      mongodbatlas_cluster: {unique: [name, project_id], protection: [termination_protection_enabled]}
      mongodbatlas_advanced_cluster: {unique: [name, project_id], protection: [termination_protection_enabled]}

  - noun: search cluster
    providers: [opensearch, elasticsearch, elasticstack]
    types:
      aws_opensearch_domain: {unique: [domain_name, region], endpoint: [endpoint]}
      aws_elasticsearch_domain: {unique: [domain_name, region], endpoint: [endpoint]}
      aiven_opensearch: {<<: *aiven, attached: [aiven_opensearch_user, aiven_opensearch_acl_config, aiven_opensearch_acl_rule]}
      ec_deployment: {endpoint: [elasticsearch.https_endpoint]}

  - noun: broker
    providers: [kafka, rabbitmq]
    types:
      aws_msk_cluster: {}
      aiven_kafka:
        <<: *aiven
        attached: [aiven_kafka_topic, aiven_kafka_user, aiven_kafka_acl, aiven_kafka_native_acl, aiven_kafka_quota,
                   aiven_kafka_schema]
      aws_mq_broker: {endpoint: [instances.0.console_url]}

  - noun: broker
    providers: [confluent, kafka]
    types:
      confluent_kafka_cluster: {endpoint: [rest_endpoint]}

  - noun: vault
    providers: [vault]
    types:
      hcp_vault_cluster: {endpoint: [vault_public_endpoint_url, vault_private_endpoint_url]}

  - noun: cluster
    providers: [consul]
    types:
      hcp_consul_cluster: {endpoint: [consul_public_endpoint_url, consul_private_endpoint_url]}

  - noun: workspace
    providers: [databricks]
    types:
      azurerm_databricks_workspace: {endpoint: [workspace_url]}
      databricks_mws_workspaces: {endpoint: [workspace_url]}

  - noun: workspace
    providers: [grafana]
    types:
      aws_grafana_workspace: {endpoint: [endpoint]}
      azurerm_dashboard_grafana: {endpoint: [endpoint]}
      aiven_grafana: *aiven

# Resource types whose stored deletion_policy decides: PREVENT protects, and ABANDON only forgets.
deletion_policy: [google_container_cluster, google_container_node_pool, google_sql_database_instance]

# Resource types that carry credentials or pass a value on. They are never hosts.
relays: [
  local_*, null_resource, terraform_data, ssh_*resource, remote_file, tls_*, random_*, time_*,
  talos_cluster, talos_machine*, rancher2_cluster_sync, azuread_*, aws_iam_*, aws_ssm_parameter, google_service_account,
  azurerm_user_assigned_identity, azurerm_role_assignment, postgresql_role, "*_kubeconfig", "*_kube_config",
  "*_token", "*_token_request*", "*_credential", "*_credentials", "*_password", "*_key", "*_key_pair", "*_secret",
  "*_secret_v1", "*_secret_version", "*_user", "*_cert", "*_certificate", "*_certificate_validation",
  "*_action", "*_keypair*", rancher2_bootstrap, ansible_playbook, shell_script, kubernetes_namespace*]

# Resource types that stand in front of a server, or attach such an address to one. The host is behind them.
addresses: [
  aws_eip, aws_eip_association, "*_public_ip", "*_public_ip_*", "*_static_ip*", "*_floating_ip*", "*_floatingip*",
  "*_reserved_ip*", "*_primary_ip", "*_instance_ip", "*_flexible_ip", "*_elastic_ip*", "*_eip", "*_compute_address",
  "*_compute_global_address", "*_vpc_address", "*_network_interface", "*_network_interface_*", "*_networking_port*",
  "*_vnic_attachment", "*_record", "*_record_set", "*_recordset*", "*_dns_rrset", "*_zone_rrset",
  "*_load_balancer", "*_load_balancer_*", "*_loadbalancer", "*_loadbalancer_*", "*_nodebalancer*", "*_lb", "*_lb_*",
  "*_nlb", "*_nlb_*", aws_alb, aws_alb_*, aws_elb, aws_elb_attachment, aws_autoscaling_attachment,
  "*_forwarding_rule", "*_target_pool", "*_backend_service", "*_target_*_proxy", "*_url_map", "*_compute_instance_group",
  azurerm_application_gateway, "*_private_endpoint", aws_cloudfront_distribution, aws_db_proxy, aws_db_proxy_*,
  kubernetes_ingress*, kubernetes_service, kubernetes_service_v1]

# Resource types that hold no provider's objects, and do not lead to what does.
accessories: [
  "*_zone", "*_zone_v?", "*_domain", "*_vpc", "*_vpc_*", "*_network", "*_network_*", "*_networking_*", "*_subnet*",
  "*security_group*", "*secgroup*", "*firewall*", "*_resource_group", "*_project", "*_parameter_group",
  "*_placement_group", "*_gateway", "*_route", "*_route_table*", "*_policy", "*_role", "*_repository*", "*_registry",
  "*_bucket*", "*_storage_account", "*_key_vault", "*_image", "*_volume*", "*_disk", "*_template",
  "*_launch_configuration", "*_log_group", "*_tag", kubernetes_config_map*, kubernetes_service_account*]

# Resource types on which a script or an image can run any server.
machines: [
  aws_instance, aws_spot_instance_request, aws_lightsail_instance, aws_autoscaling_group, "*_virtual_machine",
  "*_virtual_machine_scale_set", "*_compute_instance", "*_compute_instance_v2", "*_compute_instance_from_template",
  "*_instance_group_manager", digitalocean_droplet, hcloud_server, linode_instance, vultr_instance, civo_instance,
  oci_core_instance, scaleway_instance_server, upcloud_server, ionoscloud_server, alicloud_instance, ibm_is_instance,
  tencentcloud_instance, ovh_cloud_project_instance, equinix_metal_device, proxmox_vm_qemu, proxmox_lxc,
  proxmox_virtual_environment_vm, proxmox_virtual_environment_container, libvirt_domain, harvester_virtualmachine,
  lxd_instance, incus_instance, multipass_instance, xenorchestra_vm, cloudstack_instance, vcd_vapp_vm,
  aws_ecs_service, azurerm_container_app, azurerm_container_group, google_cloud_run_service, google_cloud_run_v2_service]

# Resource types that run a server inside another host.
installers: [
  helm_release, argocd_application, kubernetes_deployment*, kubernetes_stateful_set*, docker_container, docker_service,
  kubectl_manifest, kubernetes_manifest]

# Providers whose server people install themselves, with the names of its charts.
charts:
  argocd: [argo-cd, argocd]
  artifactory: [artifactory]
  authentik: [authentik]
  boundary: [boundary]
  consul: [consul]
  elasticsearch: [elasticsearch]
  elasticstack: [elasticsearch, eck-stack, kibana]
  gitea: [gitea, forgejo]
  grafana: [grafana, kube-prometheus-stack]
  harbor: [harbor]
  jenkins: [jenkins]
  kafka: [kafka]
  keycloak: [keycloak, keycloakx]
  minio: [minio]
  mongodb: [mongodb]
  mysql: [mysql, mariadb]
  nexus: [nexus, nexus3, nexus-repository-manager]
  nomad: [nomad]
  opensearch: [opensearch]
  postgresql: [postgresql, postgres, postgresql-ha]
  rabbitmq: [rabbitmq]
  rancher2: [rancher]
  sonarqube: [sonarqube]
  vault: [vault, openbao]
  zitadel: [zitadel]

# Providers that take their connection from a kubeconfig.
kubeconfig_providers: [kubernetes, helm, kubectl, flux, kustomization, k8s, carvel]

# Kubernetes resource types whose state has no UID.
anonymous: [kubernetes_manifest, kubernetes_labels, kubernetes_annotations, kubernetes_env, kubernetes_*_data,
            kubernetes_node_taint, kubernetes_token_request*]

# Volume drivers whose disks are the cloud's own, and so outlive the cluster unless its `takes_disks` says otherwise.
cloud_disks: [
  ebs.csi.aws.com, ebs.csi.eks.amazonaws.com, efs.csi.aws.com, fsx.csi.aws.com, pd.csi.storage.gke.io,
  filestore.csi.storage.gke.io, disk.csi.azure.com, file.csi.azure.com, blob.csi.azure.com, dobs.csi.digitalocean.com,
  linodebs.csi.linode.com, csi.scaleway.com, csi.hetzner.cloud, awsElasticBlockStore, gcePersistentDisk, azureDisk]

# Volume drivers that keep the data on the cluster's nodes.
node_disks: [hostPath, local, driver.longhorn.io, "*.openebs.io", io.openebs.*, topolvm.*]

# Namespaces in which Kubernetes or a cloud keeps its own objects.
system_namespaces: [kube-system, kube-public, kube-node-lease, gke-*, gmp-*, aks-*, app-routing-system, amazon-*,
                    calico-system, tigera-operator, local-path-storage, openshift, openshift-*]

# Kinds whose objects are in no namespace.
cluster_kinds: [Namespace, PersistentVolume, CustomResourceDefinition, APIService, CSIDriver, "Cluster?*", "*Class",
                "*WebhookConfiguration", "*AdmissionPolicy", "*AdmissionPolicyBinding"]

# What removes the commonest finalizers.
finalizers:
  service.kubernetes.io/load-balancer-cleanup: the cloud controller manager
  "*.k8s.aws/*": the AWS Load Balancer Controller
  networking.gke.io/*: GKE's ingress controller
  kubernetes.io/pvc-protection: Kubernetes, once no pod uses the claim
  kubernetes.io/pv-protection: Kubernetes, once no claim is bound to the volume
  customresourcecleanup.apiextensions.k8s.io: Kubernetes, once no object of that kind is left
  foregroundDeletion: Kubernetes, once what the object owns is gone
  "*argocd.argoproj.io*": Argo CD's application controller
  "*fluxcd.io*": Flux
  karpenter.*: Karpenter
  "*crossplane.io*": Crossplane

# Commands in a provisioner, by what they do with a kubeconfig.
commands:
  creating: [kind create, k3d cluster create, minikube start, k3sup install, eksctl create cluster, kops create cluster,
             talosctl cluster create, k0sctl apply, clusters create, aks create]
  fetching: [update-kubeconfig, get-credentials, kubeconfig save, create-kubeconfig, kubeconfig install,
             kubeconfig-view, export kubeconfig, get kubeconfig, write-kubeconfig, talosctl kubeconfig,
             kubeconfig merge, config set-cluster, kubernetes config]
  copying: [scp, cp, mv, rsync, tee, sftp]
  using: [kubectl, helm, flux, istioctl, cilium, argocd, kustomize, velero, rm]

# A machine's arguments that hold what it runs. An address in these is one that it dials.
script_arguments: [
  user_data*, custom_data, metadata*, provisioner, connection, "*cloud_init*", "*cloudinit*", extra_config, "*script*"]

# Parts of a provider argument's dotted name that mean another server than the one with its objects.
detours: ["*proxy*", "*registr*", "repository_*", git, "*tunnel*", "*bastion*", "jump*"]

# Parts of a provider argument's dotted name that may mean the endpoint.
endpoints: [
  "*host*", "*url*", "*uri*", "*addr*", "*endpoint*", "*server*", "*config*", "*connection*", "*broker*", "*domain*",
  "*fqdn*", "*node*", "*cluster*", "*instance*", port, dsn, api, "api_*", ip, "*_ip"]

# Parts of a provider argument's dotted name that mean credentials, not the endpoint.
credentials: [
  token, "*_token", token_name, password, "*_password", "*_password_wo", passphrase, user, username, "*_username",
  "*_key", "*_key_data", "*_key_id", key, "*_secret", "*certificate*", cert, "*_cert", "*cert_file", clientcert,
  sslrootcert, exec, assume_role*, credentials, "*_credentials", auth, auth_login*, client_auth, "*client_id",
  "*tenant_id", impersonate_*, azure_login, ssh, bastion_*]

# Resource types whose refresh cannot see that their work is gone, even without a provisioner.
blind: [ssh_resource, ssh_sensitive_resource, ansible_playbook, talos_cluster, talos_machine_bootstrap]

# Resource types that leave nothing running, so that no node pool misses one that it waited for.
fleeting: [null_resource, terraform_data, time_*, random_*, local_*, ssh_*resource, ansible_playbook]

# Resource types that send users to a host, so that even a new one waits until the host has its contents.
routing: [
  "*_record", "*_record_set", "*_recordset*", "*_dns_*", "*_listener", "*_listener_rule", "*_target_group_attachment",
  "*_load_balancer*", "*_loadbalancer*", "*_ip_assignment", "*_forwarding_rule", "*_url_map", "*_backend_service",
  aws_eip_association, aws_cloudfront_distribution, aws_globalaccelerator_*, azurerm_traffic_manager_*, azurerm_cdn_*,
  azurerm_application_gateway, cloudflare_*, fastly_*, aws_autoscaling_*attachment, aws_elb_attachment]

# Resource types that belong to a cluster, and whose creation waits until its nodes are ready.
node_pools: [
  "*_node_group", "*_nodegroup*", "*_node_pool*", "*_nodepool", "*_worker_pool", "*_machine_pool", scaleway_k8s_pool,
  huaweicloud_cce_node]
addons: ["*_addon", "*_addons", "*_cluster_extension", "*_flux_configuration"]

# Charts and add-ons without which nodes do not become ready.
network_plugins: [
  cni, eniconfig, eni-config, cilium, calico, tigera, flannel, canal, weave-net, antrea, kube-router, kube-ovn, kube-proxy]

# Data sources that give a new token in every plan.
tokens: ["*_token", "*_cluster_auth"]

# Data sources that may open a tunnel.
tunnels: [external, "*tunnel*", shell_script]

# Resource types that may let a machine or an identity in, although nothing refers to them.
access: [
  "*firewall*", "*security_group*", "*security_rule", "*secgroup*", "*_acl", "*_acl_rule", "*_access_list",
  "*_iprestrictions", "*_role_assignment", "*_role_binding*", "*_iam_member", "*_iam_binding", "*_peering*",
  aws_route, aws_eks_access_*]

# Arguments of which any change replaces the object.
triggers: [triggers, triggers_replace, keepers]

# Resource types that may be a custom resource, and so need its CRD first.
needs_crd: [kubernetes_manifest, kubectl_manifest, kustomization_resource, k8s_manifest]

# Providers that fail, and do not report their objects as deleted, when their server is silent.
reports_silence: [kubernetes, postgresql, local]

# Controllers that release cloud resources when the objects that they serve are deleted.
controllers: [
  load-balancer-controller, loadbalancer-controller, lb-controller, alb-controller, alb-ingress-controller,
  aws-lbc, karpenter, csi, external-dns, externaldns, cloud-controller-manager, ccm, ingress-azure, crossplane]
