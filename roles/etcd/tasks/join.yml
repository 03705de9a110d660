---
- name: Join etcd
  block:
    - name: Join as a learner, and be promoted
      slipway.k8s.etcd:
        from_plan: etcd_join
        join: true
      when: lookup('slipway.k8s.due', 'etcd_join')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
