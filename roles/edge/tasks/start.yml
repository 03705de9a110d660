---
- name: Start the hub
  block:
    - name: Start yurthub
      slipway.k8s.yurthub:
        from_plan: yurthub_start
      when: lookup('slipway.k8s.due', 'yurthub_start')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
