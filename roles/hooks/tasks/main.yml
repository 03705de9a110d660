---
- name: Run the host's hooks
  block:
    - name: Run the scripts
      slipway.k8s.hooks:
        from_plan: "{{ _slipway_step | default(_slipway_phase) }}"
      when: lookup('slipway.k8s.due', _slipway_step | default(_slipway_phase | default('')))
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
