---
- name: Run the cluster's prehooks
  hosts: "{{ query('slipway.k8s.hosts', 'cluster_prehooks', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: prehooks}
  tasks:
    - name: Run the cluster's prehooks
      ansible.builtin.import_role: {name: slipway.k8s.hooks, tasks_from: cluster, rolespec_validate: false}

- name: Run the hosts' prehooks
  hosts: "{{ query('slipway.k8s.hosts', 'prehooks') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: prehooks}
  tasks:
    - name: Run the hosts' prehooks
      ansible.builtin.import_role: {name: slipway.k8s.hooks, rolespec_validate: false}
