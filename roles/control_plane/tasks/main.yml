---
- name: Run the control plane on the hosts
  # Included, so that a condition on this role keeps a host out of all of it.
  ansible.builtin.include_role: {name: slipway.k8s.internal}
  vars: {_slipway_operation: control_plane}
  tags: ["{{ query('slipway.k8s.internal', 'tags') }}"]
