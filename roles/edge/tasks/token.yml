---
- name: Let hubs join
  block:
    - name: Make a short-lived token for the hubs
      slipway.k8s.bootstrap_token:
        from_plan: hub_token
      when: lookup('slipway.k8s.due', 'hub_token')
      delegate_to: "{{ query('slipway.k8s.hosts', 'api_runner') | first | default(omit) }}"
      no_log: true
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
