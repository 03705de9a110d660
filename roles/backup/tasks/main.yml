---
- name: Back up the cluster
  block:
    - name: Borrow the keys that only other hosts have intact
      slipway.k8s.authority:
        from_plan: lend_keys
      when: lookup('slipway.k8s.due', 'lend_keys')
      delegate_to: "{{ item }}"
      loop: "{{ query('slipway.k8s.hosts', 'key_lenders') }}"
      register: _slipway_lent
      no_log: true
    - name: Save etcd's data and the keys
      slipway.k8s.backup:
        from_plan: backup
      when: lookup('slipway.k8s.due', 'backup')
      delegate_to: "{{ query('slipway.k8s.hosts', 'backup_host') | first | default(omit) }}"
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
