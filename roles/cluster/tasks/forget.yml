---
- name: Take the hosts out of the cluster
  delegate_to: "{{ query('slipway.k8s.hosts', 'api_runner') | first | default(omit) }}"
  block:
    - name: Remove the etcd members
      slipway.k8s.etcd_members:
        from_plan: etcd_leave
      when: lookup('slipway.k8s.due', 'etcd_leave')
      delegate_to: "{{ query('slipway.k8s.hosts', 'etcd_member') | first | default(omit) }}"

    - name: Delete the Nodes
      slipway.k8s.delete_nodes:
        from_plan: delete_nodes
      when: lookup('slipway.k8s.due', 'delete_nodes')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
