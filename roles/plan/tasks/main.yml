---
- name: Survey the host
  slipway.k8s.survey:
  when: group_names is slipway.k8s.cluster_groups

- name: Survey the hosts outside --limit that others point at
  slipway.k8s.survey:
  delegate_to: "{{ item }}"
  loop: "{{ query('slipway.k8s.listed', essential=true) | difference(ansible_play_hosts_all) | sort }}"
  run_once: true
  ignore_unreachable: true

- name: Plan
  slipway.k8s.plan:
    operation: "{{ _slipway_operation }}"
  run_once: true
