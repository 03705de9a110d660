---
- name: Restart pods
  block:
    - name: Replace the pods that know only the old CA
      slipway.k8s.stale_pods:
        from_plan: stale_pods
      when: lookup('slipway.k8s.due', 'stale_pods')
      delegate_to: "{{ query('slipway.k8s.hosts', 'api_runner') | first | default(omit) }}"
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
