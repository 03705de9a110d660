---
# Takes the cluster down. It needs slipway_confirm.
- name: Survey the hosts and plan
  import_playbook: parts/plan.yml
  vars: {_slipway_operation: cleanup}
- name: Run the prehooks
  import_playbook: parts/prehooks.yml
- name: Open the API
  import_playbook: parts/api.yml
- name: Remove the addons
  import_playbook: parts/addons.yml
- name: Take down DNS, the nodes, the control plane, the balancers and etcd
  import_playbook: parts/remove.yml
- name: Run the posthooks
  import_playbook: parts/posthooks.yml
- name: Clean the hosts
  import_playbook: parts/clean.yml
- name: Conclude
  import_playbook: parts/conclude.yml
