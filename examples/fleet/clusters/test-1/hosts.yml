---
control_plane:
  hosts:
    bench: {ansible_host: 192.0.2.10}
worker:
  hosts:
    bench:
