---
- name: Run {{ _slipway_operation | default('site') ~ (', pass ' ~ _slipway_stage if _slipway_stage is defined else '') }}
  hosts: "{{ query('slipway.k8s.internal', 'hosts') }}"
  # Whatever the configuration says.
  strategy: linear
  gather_facts: false
  # Only the last task inherits it: after a failed run, no later play starts.
  any_errors_fatal: true
  roles: [slipway.k8s.internal]
