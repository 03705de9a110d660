---
- name: Drain the nodes
  delegate_to: "{{ query('slipway.k8s.hosts', 'api_runner') | first | default(omit) }}"
  block:
    - name: Cordon the nodes and evict their pods
      slipway.k8s.drain:
        from_plan: drain
      when: lookup('slipway.k8s.due', 'drain')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
