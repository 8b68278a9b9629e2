# Four root modules as one run. They use no provider, so they run anywhere:
#
#   tfstage init
#   tfstage apply                     # network, then platform, then apps and monitoring together
#   tfstage plan -var=region=us       # replaces the cluster, and shows what goes with it
#   tfstage destroy

roots:
  network: {}

  platform:
    inputs:
      subnets: network.subnets
    hosts:
      terraform_data.cluster:         # a real cluster is known by its type, and needs no entry
        on_replace: recreate

  apps:
    lives_in: platform
    inputs:
      domain: platform.domain

  monitoring:
    lives_in: platform
