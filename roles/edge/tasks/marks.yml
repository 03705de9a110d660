---
- name: Keep the Node objects
  block:
    - name: Mark the nodes for OpenYurt, and approve renewals
      slipway.k8s.edge_nodes:
        from_plan: edge_nodes
      when: lookup('slipway.k8s.due', 'edge_nodes')
      delegate_to: "{{ query('slipway.k8s.hosts', 'api_runner') | first | default(omit) }}"
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
