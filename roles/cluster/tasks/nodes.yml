---
- name: Keep the Node objects
  delegate_to: "{{ query('slipway.k8s.hosts', 'api_runner') | first | default(omit) }}"
  block:
    - name: Label and certify the nodes, and wait until they are Ready
      slipway.k8s.nodes:
        from_plan: "{{ _slipway_step | default('nodes') }}"
      when: lookup('slipway.k8s.due', _slipway_step | default('nodes'))
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
