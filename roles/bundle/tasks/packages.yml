---
- name: Collect packages
  block:
    - name: Download the distribution's packages
      slipway.k8s.collect_packages:
        from_plan: collect_packages
      when: lookup('slipway.k8s.due', 'collect_packages')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
