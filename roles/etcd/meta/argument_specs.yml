---
# Made by `make derive`.
argument_specs:
  main:
    short_description: Run the cluster's etcd on the hosts
    description: It reads the same variables as the playbook C(site). These matter
      most.
    options:
      slipway_etcd_args:
        type: raw
        description: Flags of etcd.
