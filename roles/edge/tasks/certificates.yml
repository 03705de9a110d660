---
- name: Certify the hubs
  block:
    - name: Grant the hubs their rights and certificates
      slipway.k8s.edge_nodes:
        from_plan: hub_certificates
      when: lookup('slipway.k8s.due', 'hub_certificates')
      delegate_to: "{{ query('slipway.k8s.hosts', 'api_runner') | first | default(omit) }}"
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
