---
# Makes the nodes in slipway_nodes OpenYurt nodes.
- name: Survey the hosts and plan
  import_playbook: parts/plan.yml
  vars: {_slipway_operation: convert}

- name: Send keys, programs and packages
  import_playbook: parts/prepare.yml

- name: Run the prehooks
  import_playbook: parts/prehooks.yml

- name: Run etcd, the balancers and the control plane
  import_playbook: parts/control_plane.yml

- name: Open the API
  import_playbook: parts/api.yml

- name: Run the nodes and DNS
  import_playbook: parts/nodes.yml

- name: Verify
  import_playbook: parts/verify.yml

- name: Run the posthooks
  import_playbook: parts/posthooks.yml

- name: Conclude
  import_playbook: parts/conclude.yml
