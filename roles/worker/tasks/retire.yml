---
- name: Remove what nothing uses any more
  block:
    - name: Remove the node's proxy
      slipway.k8s.loadbalance:
        from_plan: retire_local_proxy
      when: lookup('slipway.k8s.due', 'retire_local_proxy')

    - name: Remove CoreDNS
      slipway.k8s.coredns:
        from_plan: retire_coredns
      when: lookup('slipway.k8s.due', 'retire_coredns')

    - name: Remove yurthub
      slipway.k8s.yurthub:
        from_plan: retire_yurthub
      when: lookup('slipway.k8s.due', 'retire_yurthub')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
