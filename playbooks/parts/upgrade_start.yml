---
# No kubelet may be newer than an API server, so an upgrade is backed out of the nodes first.
- name: Back up before an upgrade
  hosts: "{{ query('slipway.k8s.hosts', 'upgrade_backup') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: backup}
  tasks:
    - name: Back up before an upgrade
      ansible.builtin.import_role: {name: slipway.k8s.backup, tasks_from: before_upgrade, rolespec_validate: false}

- name: Open the API for the way back
  hosts: "{{ query('slipway.k8s.hosts', 'early_api_access', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: api}
  tasks:
    - name: Open the API for the way back
      ansible.builtin.import_role: {name: slipway.k8s.cluster, tasks_from: early_access, rolespec_validate: false}

- name: Take the nodes back in turn
  hosts: "{{ query('slipway.k8s.hosts', 'early_turns') }}"
  serial: "{{ query('slipway.k8s.hosts', batches=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: turns}
  tasks:
    - name: Take the nodes back in turn
      ansible.builtin.import_role: {name: slipway.k8s.worker, tasks_from: turn, rolespec_validate: false}
