---
- name: Schedule backups
  block:
    - name: Keep the backup timer
      slipway.k8s.backup_schedule:
        from_plan: backup_schedule
      when: lookup('slipway.k8s.due', 'backup_schedule')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
