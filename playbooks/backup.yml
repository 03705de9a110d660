---
# Writes etcd's data and the cluster's keys to slipway_backup_file.
- name: Survey the hosts and plan
  import_playbook: parts/plan.yml
  vars: {_slipway_operation: backup}

- name: Back up the cluster
  hosts: "{{ query('slipway.k8s.hosts', 'backup', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: backup}
  tasks:
    - name: Back up the cluster
      ansible.builtin.import_role: {name: slipway.k8s.backup, rolespec_validate: false}

- name: Keep the newest backups on two hosts
  import_playbook: parts/backup_copies.yml

- name: Conclude
  import_playbook: parts/conclude.yml
