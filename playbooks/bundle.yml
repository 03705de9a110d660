---
# Collects all that the inventory needs for an install without a network.
- name: Survey the hosts and plan
  import_playbook: parts/plan.yml
  vars: {_slipway_operation: bundle}

- name: Collect packages
  hosts: "{{ query('slipway.k8s.hosts', 'collect_packages') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: begin}
  tasks:
    - name: Collect packages
      ansible.builtin.import_role: {name: slipway.k8s.bundle, tasks_from: packages, rolespec_validate: false}

- name: Make the bundle
  hosts: "{{ query('slipway.k8s.hosts', 'bundle', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: begin}
  tasks:
    - name: Make the bundle
      ansible.builtin.import_role: {name: slipway.k8s.bundle, rolespec_validate: false}

- name: Conclude
  import_playbook: parts/conclude.yml
