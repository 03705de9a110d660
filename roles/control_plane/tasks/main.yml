---
- name: Keep the control plane
  block:
    - name: Run the API server, controller manager and scheduler
      slipway.k8s.control_plane:
        from_plan: control_plane
        only_if_down: "{{ _slipway_together | default(false) }}"
      when: lookup('slipway.k8s.due', 'control_plane')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
