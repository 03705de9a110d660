---
- name: Send the keys
  hosts: "{{ query('slipway.k8s.hosts', 'keys') }}"
  strategy: linear
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: prepare}
  tasks:
    - name: Send the keys
      ansible.builtin.import_role: {name: slipway.k8s.prepare, rolespec_validate: false}

- name: Prepare the hosts
  hosts: "{{ query('slipway.k8s.hosts', 'prepare') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: prepare}
  tasks:
    - name: Prepare the hosts
      ansible.builtin.import_role: {name: slipway.k8s.prepare, tasks_from: programs, rolespec_validate: false}
