---
# A data centre, and a shop whose OpenYurt edge nodes keep their pods running while the link is down.
all:
  vars:
    ansible_user: admin
    slipway_cluster_name: retail
    # The default network routes only within one subnet.
    slipway_network: flannel
  children:
    control_plane:
      hosts:
        cp1: {ansible_host: 192.0.2.11}
        cp2: {ansible_host: 192.0.2.12}
        cp3: {ansible_host: 192.0.2.13}
    # Hosts in these two groups are workers too.
    yurt_cloud:
      hosts:
        w1: {ansible_host: 192.0.2.31}
    yurt_edge:
      vars:
        slipway_yurt_pool: harbour-shop
      hosts:
        till1: {ansible_host: 198.51.100.11}
        till2: {ansible_host: 198.51.100.12}
