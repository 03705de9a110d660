---
- name: Keep the edge node
  block:
    - name: Run yurthub
      slipway.k8s.yurthub:
        from_plan: yurthub
      when: lookup('slipway.k8s.due', 'yurthub')

    - name: Run the pod network with the hub's addresses
      slipway.k8s.network:
        from_plan: edge_network
      when: lookup('slipway.k8s.due', 'edge_network')

    - name: Run kube-proxy through the hub
      slipway.k8s.worker:
        from_plan: edge_proxy
      when: lookup('slipway.k8s.due', 'edge_proxy')

    - name: Run the node's own CoreDNS
      slipway.k8s.coredns:
        from_plan: edge_dns
      when: lookup('slipway.k8s.due', 'edge_dns')

    - name: Point the kubelet at the hub
      slipway.k8s.kubelet_redirect:
        from_plan: kubelet_redirect
      when: lookup('slipway.k8s.due', 'kubelet_redirect')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
