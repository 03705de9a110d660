---
- name: Look after etcd's space
  block:
    - name: Defragment etcd
      slipway.k8s.etcd_upkeep:
        from_plan: etcd_upkeep
      when: lookup('slipway.k8s.due', 'etcd_upkeep')
      delegate_to: "{{ query('slipway.k8s.hosts', 'etcd_member') | first | default(omit) }}"
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
