---
- name: Remove what nothing uses any more
  hosts: "{{ query('slipway.k8s.hosts', 'retire') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: verify}
  tasks:
    - name: Remove what nothing uses any more
      ansible.builtin.import_role: {name: slipway.k8s.worker, tasks_from: retire, rolespec_validate: false}

- name: Verify the cluster
  hosts: "{{ query('slipway.k8s.hosts', 'verify', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: verify}
  tasks:
    - name: Verify the cluster
      ansible.builtin.import_role: {name: slipway.k8s.cluster, tasks_from: verify, rolespec_validate: false}

- name: Prove the nodes
  import_playbook: proof.yml

- name: Keep the newest backups on two hosts
  import_playbook: backup_copies.yml
