---
- name: Keep etcd
  block:
    - name: Run the etcd member
      slipway.k8s.etcd:
        from_plan: etcd
        only_if_down: "{{ _slipway_together | default(false) }}"
        # A member that starts alone cannot be healthy before the others have started.
        wait: "{{ not _slipway_together | default(false) }}"
      when: lookup('slipway.k8s.due', 'etcd')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
