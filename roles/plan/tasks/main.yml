---
- name: See that no tag leaves out a step
  slipway.k8s.whole_run:
  run_once: true
  tags: [always]

- name: Survey the host
  slipway.k8s.survey:
    operation: "{{ _slipway_operation }}"
  # A host to delete may have left its groups, and one of another's cluster need be in none.
  when: >-
    group_names is slipway.k8s.cluster_groups
    or (_slipway_operation in ['delete', 'convert', 'revert']
    and inventory_hostname is slipway.k8s.among(slipway_nodes | default('')))
  # Whether a silent host fails these operations is the plan's to say.
  ignore_unreachable: "{{ _slipway_operation != 'site' }}"
  ignore_errors: "{{ _slipway_operation != 'site' }}" # noqa: ignore-errors

- name: Survey the hosts outside --limit that others point at
  slipway.k8s.survey:
    operation: "{{ _slipway_operation }}"
  delegate_to: "{{ item }}"
  loop: "{{ query('slipway.k8s.listed', essential=true) | difference(ansible_play_hosts_all) | sort }}"
  run_once: true
  ignore_unreachable: true
  # Without it, `run_once` would end the play at an unreachable host, and Ansible would call that a success.
  ignore_errors: true # noqa: ignore-errors

- name: Plan
  slipway.k8s.plan:
    stage: "{{ _slipway_stage | default('') }}"
    operation: "{{ _slipway_operation }}"
  run_once: true

- name: See what the evictions would lose
  slipway.k8s.evictions:
    from_plan: evictions
  when: lookup('slipway.k8s.due', 'evictions')
  delegate_to: "{{ query('slipway.k8s.hosts', 'pod_lister') | first | default(omit) }}"
  run_once: true
