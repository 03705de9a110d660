---
- name: Back up the cluster
  block:
    - name: Save etcd's data and the keys
      slipway.k8s.backup:
        from_plan: backup
      when: lookup('slipway.k8s.due', 'backup')
      delegate_to: "{{ query('slipway.k8s.hosts', 'backup_host') | first | default(omit) }}"
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
