---
- name: Verify the cluster
  block:
    - name: See that etcd, the API and DNS answer
      slipway.k8s.verify:
        from_plan: verify
      when: lookup('slipway.k8s.due', 'verify')
      delegate_to: "{{ query('slipway.k8s.hosts', 'api_server') | first | default(omit) }}"
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
