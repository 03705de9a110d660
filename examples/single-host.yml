---
# The smallest cluster: one host that is the control plane and runs pods.
# The login needs passwordless sudo.
all:
  hosts:
    solo: {ansible_host: 192.0.2.10, ansible_user: admin}
  children:
    control_plane:
      hosts:
        solo:
    worker:
      hosts:
        solo:
