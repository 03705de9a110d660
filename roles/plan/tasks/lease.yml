---
- name: Keep the lease
  block:
    - name: Take the lease, which keeps other runs out
      slipway.k8s.lease:
        from_plan: lease
      when: lookup('slipway.k8s.due', 'lease')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
