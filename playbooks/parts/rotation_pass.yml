---
- name: Survey the hosts and plan
  import_playbook: plan.yml
  vars: {_slipway_operation: rotate_ca}

- name: Send keys, programs and packages
  import_playbook: prepare.yml

- name: Run the prehooks
  import_playbook: prehooks.yml

- name: Run etcd, the balancers and the control plane
  import_playbook: control_plane.yml

- name: Open the API
  import_playbook: api.yml

- name: Run the nodes and DNS
  import_playbook: nodes.yml

- name: Verify
  import_playbook: verify.yml

- name: Restart pods
  hosts: "{{ query('slipway.k8s.hosts', 'stale_pods', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: drain}
  tasks:
    - name: Restart pods
      ansible.builtin.import_role: {name: slipway.k8s.cluster, tasks_from: stale_pods, rolespec_validate: false}

- name: Run the posthooks
  import_playbook: posthooks.yml

- name: Conclude
  import_playbook: conclude.yml
