---
# Made by `make derive`.
argument_specs:
  main:
    short_description: Run the API's load balancers on the hosts
    description: It reads the same variables as the playbook C(site). These matter
      most.
    options:
      slipway_virtual_ip:
        type: raw
        description: 'The balancers'' shared address: a free one in their subnet.
          Only `none` takes it away.'
      slipway_loadbalancer_port:
        type: raw
        description: The port that the balancers listen on.
