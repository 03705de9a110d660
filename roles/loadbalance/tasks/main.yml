---
- name: Keep the balancer
  block:
    - name: Run the balancer
      slipway.k8s.loadbalance:
        from_plan: loadbalance
        only_if_down: "{{ _slipway_together | default(false) }}"
      when: lookup('slipway.k8s.due', 'loadbalance')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
