---
- name: Keep CoreDNS
  block:
    - name: Run CoreDNS
      slipway.k8s.coredns:
        from_plan: coredns
        only_if_down: "{{ _slipway_together | default(false) }}"
      when: lookup('slipway.k8s.due', 'coredns')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
