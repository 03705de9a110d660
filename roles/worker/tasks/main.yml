---
- name: Keep the node
  block:
    - name: Point the kubelet back at the API
      slipway.k8s.kubelet_redirect:
        from_plan: unredirect
      when: lookup('slipway.k8s.due', 'unredirect')

    - name: Run the kubelet and kube-proxy
      slipway.k8s.worker:
        from_plan: worker
      when: lookup('slipway.k8s.due', 'worker')

    - name: Connect the node's pods
      slipway.k8s.network:
        from_plan: network
      when: lookup('slipway.k8s.due', 'network')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
