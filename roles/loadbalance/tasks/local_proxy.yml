---
- name: Keep the node's own proxy
  block:
    - name: Run the node's proxy to the API servers
      slipway.k8s.loadbalance:
        from_plan: local_proxy
      when: lookup('slipway.k8s.due', 'local_proxy')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
