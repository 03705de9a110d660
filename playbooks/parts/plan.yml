---
- name: Survey and plan
  hosts: "{{ query('slipway.k8s.surveyed', _slipway_operation | default('site')) }}"
  # Whatever the default: `run_once` needs it.
  strategy: linear
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: survey}
  tasks:
    - name: Survey and plan
      ansible.builtin.import_role: {name: slipway.k8s.plan, rolespec_validate: false}

- name: Take the lease
  hosts: "{{ query('slipway.k8s.hosts', 'lessors_in_play') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: begin}
  tasks:
    - name: Take the lease
      ansible.builtin.import_role: {name: slipway.k8s.plan, tasks_from: lease, rolespec_validate: false}

- name: Begin
  hosts: "{{ query('slipway.k8s.hosts', 'lease', 'cluster_announce', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: begin}
  tasks:
    - name: Begin
      ansible.builtin.import_role: {name: slipway.k8s.plan, tasks_from: begin, rolespec_validate: false}
