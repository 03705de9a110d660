---
- name: Keep the DNS Service
  delegate_to: "{{ query('slipway.k8s.hosts', 'api_runner') | first | default(omit) }}"
  block:
    - name: Publish cluster DNS
      slipway.k8s.coredns:
        from_plan: "{{ _slipway_step | default('dns') }}"
      when: lookup('slipway.k8s.due', _slipway_step | default('dns'))
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
