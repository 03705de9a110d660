---
- name: Make the bundle
  block:
    - name: Collect programs, images and software
      slipway.k8s.bundle:
        from_plan: bundle
      when: lookup('slipway.k8s.due', 'bundle')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
