---
- name: Prepare the hosts
  hosts: "{{ query('slipway.k8s.hosts', 'prepare') }}"
  gather_facts: false
  become: true
  vars: {_slipway_phase: prepare}
  roles: [slipway.k8s.prepare]
