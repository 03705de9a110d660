---
# Made by `make derive`.
argument_specs:
  main:
    short_description: Run the control plane on the hosts
    description: It reads the same variables as the playbook C(site). These matter
      most.
    options:
      slipway_kubernetes_version:
        type: raw
        description: 'Unset: the running version, or for a new cluster [the default](versions.md).'
      slipway_api_sans:
        type: raw
        description: More names and addresses for the API's certificate.
      slipway_apiserver_args:
        type: raw
        description: Flags of the API server.
