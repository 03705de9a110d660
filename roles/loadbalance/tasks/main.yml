---
- name: Run the API's load balancers on the hosts
  # Included, so that a condition on this role keeps a host out of all of it.
  ansible.builtin.include_role: {name: slipway.k8s.internal}
  vars: {_slipway_operation: loadbalance}
  tags: ["{{ query('slipway.k8s.internal', 'tags') }}"]
