---
- name: Open the API
  hosts: "{{ query('slipway.k8s.hosts', 'api_access', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: api}
  tasks:
    - name: Open the API
      ansible.builtin.import_role: {name: slipway.k8s.cluster, tasks_from: access, rolespec_validate: false}
