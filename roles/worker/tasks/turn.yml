---
- name: Take the host's turn
  # So that the node is still uncordoned. The step is recorded as failed, which ends the run.
  ignore_unreachable: true
  block:
    - name: See what the evictions would lose, now that the API is back
      slipway.k8s.evictions:
        from_plan: turn_evictions
      when: lookup('slipway.k8s.due', 'turn_evictions')
      delegate_to: "{{ query('slipway.k8s.hosts', 'api_server') | first | default(omit) }}"

    - name: Cordon the node and evict its pods
      slipway.k8s.drain:
        from_plan: turn_drain
      when: lookup('slipway.k8s.due', 'turn_drain')
      delegate_to: "{{ query('slipway.k8s.hosts', 'api_runner') | first | default(omit) }}"

    - name: Make the change that has waited for its turn
      slipway.k8s.components:
        steps: [rest_preparation, rest_runtime, rest_worker, rest_network]
      when: lookup('slipway.k8s.due', 'rest_preparation', 'rest_runtime', 'rest_worker', 'rest_network')

    - name: Upgrade the container runtime
      slipway.k8s.runtime:
        from_plan: turn_runtime
      when: lookup('slipway.k8s.due', 'turn_runtime')

    - name: Upgrade the kubelet and kube-proxy
      slipway.k8s.worker:
        from_plan: turn_worker
      when: lookup('slipway.k8s.due', 'turn_worker')

    - name: Reboot the host
      slipway.k8s.reboot:
        from_plan: turn_reboot
      when: lookup('slipway.k8s.due', 'turn_reboot')
  always:
    - name: Uncordon the node
      slipway.k8s.drain:
        from_plan: turn_uncordon
      when: lookup('slipway.k8s.due', 'turn_uncordon')
      delegate_to: "{{ query('slipway.k8s.hosts', 'api_runner') | first | default(omit) }}"

    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
