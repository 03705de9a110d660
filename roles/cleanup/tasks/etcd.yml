---
- name: Remove etcd
  block:
    - name: Remove etcd and its data
      slipway.k8s.cleanup:
        from_plan: remove_etcd
        scope: etcd
      when: lookup('slipway.k8s.due', 'remove_etcd')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
