---
all:
  vars:
    slipway_kubeconfig: ~/.kube/factory-lyon
yurt_edge:
  hosts:
    line1: {ansible_host: 192.0.2.41}
    line2: {ansible_host: 192.0.2.42}
