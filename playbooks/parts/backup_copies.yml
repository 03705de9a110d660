---
- name: Keep the newest backups on two hosts
  hosts: "{{ query('slipway.k8s.hosts', 'backup_copies') }}"
  strategy: linear
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: verify}
  tasks:
    - name: Keep the newest backups on two hosts
      ansible.builtin.import_role: {name: slipway.k8s.backup, tasks_from: copies, rolespec_validate: false}
