---
# Made by `make derive`.
argument_specs:
  main:
    short_description: Make the hosts OpenYurt nodes of the cluster
    description: It reads the same variables as the playbook C(site). These matter
      most.
    options:
      slipway_yurt_pool:
        type: raw
        description: 'The node pool. Unset: the mode''s name.'
      slipway_yurthub_form:
        type: raw
        description: A systemd service, or a static pod.
      slipway_yurthub_args:
        type: raw
        description: Flags of yurthub.
