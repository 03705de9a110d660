---
# Made by `make derive`.
argument_specs:
  main:
    short_description: Make the hosts workers of the cluster
    description: It reads the same variables as the playbook C(site). These matter
      most.
    options:
      slipway_node_labels:
        type: raw
        description: Labels of the Node.
      slipway_node_taints:
        type: raw
        description: Taints of the Node, each `key[=value]:effect`.
      slipway_kubelet_args:
        type: raw
        description: Flags of the kubelet.
      slipway_kubelet_config:
        type: raw
        description: Merged into the kubelet's configuration.
