---
# Writes the inventory for the eggo deploy file slipway_eggo_config into slipway_output_dir.
- name: Import an eggo deploy file
  hosts: "{{ query('slipway.k8s.internal', 'controller') }}"
  gather_facts: false
  tasks:
    - name: Write the inventory
      slipway.k8s.controller: {work: import_eggo}
