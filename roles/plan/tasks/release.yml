---
- name: Keep the lease
  block:
    - name: Release the lease
      slipway.k8s.lease:
        from_plan: release
        state: absent
      when: lookup('slipway.k8s.due', 'release')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
