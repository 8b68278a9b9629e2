hosts:
  terraform_data.cluster:
    providers: [terraform.inside]
