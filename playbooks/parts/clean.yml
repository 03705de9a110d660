---
- name: Clean the hosts
  hosts: "{{ query('slipway.k8s.hosts', 'clean') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: clean}
  tasks:
    - name: Clean the hosts
      ansible.builtin.import_role: {name: slipway.k8s.cleanup, rolespec_validate: false}

- name: Update the record of the cluster
  hosts: "{{ query('slipway.k8s.hosts', 'record') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: clean}
  tasks:
    - name: Update the record of the cluster
      ansible.builtin.import_role: {name: slipway.k8s.prepare, tasks_from: record, rolespec_validate: false}
