---
- name: Keep the addons
  delegate_to: "{{ query('slipway.k8s.hosts', 'api_runner') | first | default(omit) }}"
  block:
    - name: Apply the addons
      slipway.k8s.addons:
        from_plan: addons
      when: lookup('slipway.k8s.due', 'addons')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
