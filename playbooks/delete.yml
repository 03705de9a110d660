---
# Removes the hosts in slipway_nodes.
- name: Survey the hosts and plan
  import_playbook: parts/plan.yml
  vars: {_slipway_operation: delete}
- name: Run the prehooks
  import_playbook: parts/prehooks.yml
- name: Open the API
  import_playbook: parts/api.yml
- name: Drain the nodes that leave
  import_playbook: parts/drain.yml
- name: Send the others what they need without them
  import_playbook: parts/prepare.yml
- name: Point the balancers and the control plane away from them
  import_playbook: parts/control_plane.yml
- name: Point the nodes and DNS away from them
  import_playbook: parts/nodes.yml
- name: Take them down
  import_playbook: parts/remove.yml
- name: Verify what stays
  import_playbook: parts/verify.yml
- name: Run the posthooks
  import_playbook: parts/posthooks.yml
- name: Clean them
  import_playbook: parts/clean.yml
- name: Conclude
  import_playbook: parts/conclude.yml
