---
- name: Clean the host
  block:
    - name: Remove all else that Slipway put there
      slipway.k8s.cleanup:
        from_plan: clean
      when: lookup('slipway.k8s.due', 'clean')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
