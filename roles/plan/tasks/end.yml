---
- name: Delete the Nodes of hosts that were returned to bare
  slipway.k8s.delete_nodes:
    from_plan: undo_nodes
  when: lookup('slipway.k8s.due', 'undo_nodes')
  delegate_to: "{{ query('slipway.k8s.hosts', 'api_runner') | first | default(omit) }}"

- name: Release the lease on the hosts outside --limit
  slipway.k8s.lease:
    from_plan: release
    state: absent
  when: lookup('slipway.k8s.due', 'release')
  delegate_to: "{{ item }}"
  loop: "{{ query('slipway.k8s.hosts', 'lessors_outside') }}"

- name: See that all of the plan was done
  slipway.k8s.conclude:
