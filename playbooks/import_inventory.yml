---
# Writes the inventory for Kubespray's or kubeasz's slipway_foreign_inventory into slipway_output_dir.
- name: Import another installer's inventory
  hosts: "{{ query('slipway.k8s.internal', 'controller') }}"
  gather_facts: false
  tasks:
    - name: Write the inventory
      slipway.k8s.controller: {work: import_inventory}
