---
# Puts the cluster back as it is in slipway_backup_file. It needs slipway_confirm.
- name: Survey the hosts and plan
  import_playbook: parts/plan.yml
  vars: {_slipway_operation: restore}

- name: Fetch the backup from its host
  hosts: "{{ query('slipway.k8s.hosts', 'restore_offer') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: prepare}
  tasks:
    - name: Fetch the backup from its host
      ansible.builtin.import_role: {name: slipway.k8s.backup, tasks_from: offer, rolespec_validate: false}

- name: Send keys, programs and packages
  import_playbook: parts/prepare.yml

- name: Run the prehooks
  import_playbook: parts/prehooks.yml

- name: Borrow the keys for the archive of the old data
  hosts: "{{ query('slipway.k8s.hosts', 'restore_keys') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: restore}
  tasks:
    - name: Borrow the keys for the archive of the old data
      ansible.builtin.import_role: {name: slipway.k8s.backup, tasks_from: keys, rolespec_validate: false}

- name: Unpack the snapshot
  hosts: "{{ query('slipway.k8s.hosts', 'restore_unpack') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: restore}
  tasks:
    - name: Unpack the snapshot
      ansible.builtin.import_role: {name: slipway.k8s.backup, tasks_from: unpack, rolespec_validate: false}

- name: Stop the cluster and swap its data
  hosts: "{{ query('slipway.k8s.hosts', 'restore_swap') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: restore}
  tasks:
    - name: Stop the cluster and swap its data
      ansible.builtin.import_role: {name: slipway.k8s.backup, tasks_from: swap, rolespec_validate: false}

- name: Run etcd, the balancers and the control plane
  import_playbook: parts/control_plane.yml

- name: Open the API
  import_playbook: parts/api.yml

- name: Forget the former members
  hosts: "{{ query('slipway.k8s.hosts', 'delete_nodes', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: api}
  tasks:
    - name: Forget the former members
      ansible.builtin.import_role: {name: slipway.k8s.cluster, tasks_from: forget, rolespec_validate: false}

- name: Run the nodes and DNS
  import_playbook: parts/nodes.yml

- name: Verify
  import_playbook: parts/verify.yml

- name: Run the posthooks
  import_playbook: parts/posthooks.yml

- name: Delete the old data
  hosts: "{{ query('slipway.k8s.hosts', 'restore_finish') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: clean}
  tasks:
    - name: Delete the old data
      ansible.builtin.import_role: {name: slipway.k8s.backup, tasks_from: finish, rolespec_validate: false}

- name: Conclude
  import_playbook: parts/conclude.yml
