---
- name: Keep the record
  block:
    - name: Update the host's record of the cluster
      slipway.k8s.credentials:
        from_plan: record
      when: lookup('slipway.k8s.due', 'record')
      no_log: true
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
