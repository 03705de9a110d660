---
# Reconciles the clusters in slipway_fleet_dir. With --check it only prints the queue.
- name: Reconcile the fleet
  hosts: "{{ query('slipway.k8s.internal', 'controller') }}"
  connection: local
  gather_facts: false
  become: false
  tasks:
    - name: Reconcile and report
      block:
        - name: Reconcile the fleet
          slipway.k8s.controller: {work: fleet}
          register: _slipway_pass
      always:
        - name: Give AWX the summary
          ansible.builtin.set_stats:
            data: {fleet: "{{ _slipway_pass.fleet }}"}
            aggregate: false
          when: _slipway_pass.fleet is defined
