---
- name: Undo a failed first installation
  block:
    - name: Return the host to bare
      slipway.k8s.cleanup:
        from_plan: undo
        spare_members: true
      when: lookup('slipway.k8s.due', 'undo')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
