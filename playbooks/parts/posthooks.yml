---
- name: Run the hosts' posthooks
  hosts: "{{ query('slipway.k8s.hosts', 'posthooks') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: posthooks}
  tasks:
    - name: Run the hosts' posthooks
      ansible.builtin.import_role: {name: slipway.k8s.hooks, rolespec_validate: false}

- name: Run the cluster's posthooks
  hosts: "{{ query('slipway.k8s.hosts', 'cluster_posthooks', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: posthooks}
  tasks:
    - name: Run the cluster's posthooks
      ansible.builtin.import_role: {name: slipway.k8s.hooks, tasks_from: cluster, rolespec_validate: false}
