---
- name: Survey and plan
  # Without an inventory the plan must still run, to say so.
  hosts: "{{ 'all' if groups['all'] else 'localhost' }}"
  gather_facts: false
  become: true
  vars: {_slipway_phase: survey}
  roles: [slipway.k8s.plan]
