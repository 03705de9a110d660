---
- name: Make room in etcd
  block:
    - name: Remove the former selves of members that must join again
      slipway.k8s.etcd_members:
        from_plan: etcd_prune
      when: lookup('slipway.k8s.due', 'etcd_prune')
      delegate_to: "{{ query('slipway.k8s.hosts', 'etcd_member') | first | default(omit) }}"
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
