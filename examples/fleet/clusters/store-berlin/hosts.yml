---
all:
  vars:
    slipway_batch_size: 1  # the channel says 2
control_plane:
  hosts:
    cp1: {ansible_host: 192.0.2.21}
    cp2: {ansible_host: 192.0.2.22}
    cp3: {ansible_host: 192.0.2.23}
worker:
  hosts:
    till1: {ansible_host: 192.0.2.31}
    till2: {ansible_host: 192.0.2.32}
