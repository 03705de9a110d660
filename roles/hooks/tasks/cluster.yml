---
- name: Run the cluster's hooks
  block:
    - name: Run the scripts on a control-plane host
      slipway.k8s.hooks:
        from_plan: cluster_{{ _slipway_phase }}
      when: lookup('slipway.k8s.due', 'cluster_' ~ _slipway_phase)
      delegate_to: "{{ query('slipway.k8s.hosts', 'hook_host') | first | default(omit) }}"
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
