---
# Survives the loss of any one host. etcd runs on the control plane, since there is no group `etcd`.
all:
  vars:
    ansible_user: admin
    slipway_cluster_name: production
    # A free address in the balancers' subnet. Whichever of them is up holds it.
    slipway_virtual_ip: 192.0.2.100
    slipway_api_sans: [api.production.example]
  children:
    control_plane:
      hosts:
        cp1: {ansible_host: 192.0.2.11}
        cp2: {ansible_host: 192.0.2.12}
        cp3: {ansible_host: 192.0.2.13}
    loadbalance:
      hosts:
        lb1: {ansible_host: 192.0.2.21}
        lb2: {ansible_host: 192.0.2.22}
    worker:
      vars:
        slipway_kubelet_config: {maxPods: 200}
      hosts:
        w1: {ansible_host: 192.0.2.31}
        w2: {ansible_host: 192.0.2.32}
        w3: {ansible_host: 192.0.2.33}
