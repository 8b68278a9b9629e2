# yaml-language-server: $schema=schemas/stages.schema.json
#
# tfstage needs no settings. Save this as stages.yaml beside your .tf files and keep only the keys
# that you need. docs/settings.md is the reference.

version: 1                  # of this file's format

binary: terraform           # or tofu, or a path. TFSTAGE_BINARY overrides it.

retry:
  attempts: 4               # in all, the first included; 1 turns retries off
  delay: 5s                 # before the first retry; later waits grow, with jitter
  max_delay: 2m             # the longest wait
  wait: 10m                 # for a new API server, a CRD, an address or a network that is emptying
  transient:                # also retry errors that hold one of these texts
    - our proxy timed out
  permanent:                # never retry these; this list wins over `transient`
    - change freeze is in effect

# Gets plan JSON on its standard input: the whole preview, then each stage's plan. It runs in this
# file's folder. Any ending but exit 0 stops the run.
policy:
  command: [conftest, test, --no-color, --parser=json, "-"]
  timeout: 2m

review:
  charts: true              # show the objects that a Helm change creates, changes and deletes
  ignore:                   # later stages may set these to other values than were reviewed
    - kubernetes_config_map_v1.build.data

# Clusters, database servers and vaults, by resource address. tfstage finds them from the references
# in your configuration, so write only what no reference shows.
hosts:
  module.k3s.hcloud_server.control:
    providers: [kubernetes, helm]     # these providers connect to this host
    rerun:                            # run these again when the host is replaced
      - null_resource.bootstrap
      - terraform_data.join["edge"]
    keep:                             # and leave these alone
      - null_resource.notify
    # When a plan replaces the host:
    #   recreate  replace it, then create its contents again (the default)
    #   drain     destroy its contents first, to release their volumes
    #   refuse    never replace it
    on_replace: recreate
    until: fill                       # where an upgrade with no gap rests: fill, switch or retire
    ready:                            # how to tell that the host answers
      command: [kubectl, get, --raw, /readyz]     # must exit 0; no shell is used
      timeout: 5m
    before_destroy:                   # runs before its contents are destroyed
      command: [./scripts/empty-node-pools]
      timeout: 10m
    drain_timeout: 10m                # for its load balancers to be freed

  hcp_vault_cluster.main:
    on_replace: refuse
    ready:
      url: https://vault.example.com:8200/v1/sys/health     # instead of a command

# Resources that tfstage takes for a host, although nothing lives in them.
not_hosts:
  - aws_instance.bastion

# Several root modules as one run. With `roots`, move `hosts` and `not_hosts` into the root that owns them.
#
# roots:
#   platform:
#     path: infra/platform            # relative to this file; the default is the root's name
#     var_files: [prod.tfvars]        # relative to the root's folder
#     workspace: prod
#     backend_config:                 # for init, as -backend-config=KEY=VALUE
#       key: prod/platform.tfstate
#     env:                            # for every engine command in this root
#       AWS_PROFILE: platform
#     hosts:                          # as above
#       module.eks.aws_eks_cluster.this:
#         on_replace: drain
#     not_hosts: [aws_instance.bastion]
#   apps:
#     needs: [platform]               # apply these first; lives_in and inputs imply it
#     lives_in: platform              # owns this root's cluster; platform:ADDRESS if it has several
#     inputs:                         # VARIABLE: ROOT.OUTPUT
#       cluster_name: platform.cluster_name
