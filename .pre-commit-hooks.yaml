- id: tfstage-check-stages
  name: Check stages.yaml
  description: Report unknown keys, wrong types and missing roots in tfstage's settings.
  entry: tfstage check-stages
  language: python
  files: (^|/)stages\.ya?ml$
