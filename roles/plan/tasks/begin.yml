---
- name: Begin the work
  block:
    - name: Take the lease on the hosts outside --limit
      slipway.k8s.lease:
        from_plan: lease
      when: lookup('slipway.k8s.due', 'lease')
      delegate_to: "{{ item }}"
      loop: "{{ query('slipway.k8s.hosts', 'lessors_outside') }}"

    - name: Note the hooks that the cluster is owed
      slipway.k8s.hooks:
        from_plan: cluster_announce
      when: lookup('slipway.k8s.due', 'cluster_announce')
      delegate_to: "{{ query('slipway.k8s.hosts', 'hook_host') | first | default(omit) }}"
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
