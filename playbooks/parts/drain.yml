---
- name: Drain the nodes
  hosts: "{{ query('slipway.k8s.hosts', 'drain', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: drain}
  tasks:
    - name: Drain the nodes
      ansible.builtin.import_role: {name: slipway.k8s.cluster, tasks_from: drain, rolespec_validate: false}
