---
- name: Keep the node
  block:
    - name: Point the kubelet back at the API
      slipway.k8s.kubelet_redirect:
        from_plan: unredirect
      when: lookup('slipway.k8s.due', 'unredirect')

    - name: Run the kubelet, kube-proxy, the pod network and the backup timer
      slipway.k8s.components:
        steps: [worker, network, backup_schedule]
      when: lookup('slipway.k8s.due', 'worker', 'network', 'backup_schedule')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
