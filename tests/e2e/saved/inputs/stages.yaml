roots:
  vault:
  apps:
    inputs: {password: vault.password}
