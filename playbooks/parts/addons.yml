---
- name: Keep the addons
  hosts: "{{ query('slipway.k8s.hosts', 'addons', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: addons}
  tasks:
    - name: Keep the addons
      ansible.builtin.import_role: {name: slipway.k8s.cluster, tasks_from: addons, rolespec_validate: false}
