---
# Writes the inventory for the eggo deploy file slipway_eggo_config into slipway_output_dir.
- name: Import an eggo deploy file
  hosts: "{{ query('slipway.k8s.surveyed', 'import_eggo') }}"
  gather_facts: false
  tasks:
    - name: See that no tag leaves out a step
      slipway.k8s.whole_run:
      tags: [always]

    - name: Write the inventory
      slipway.k8s.import_eggo:
        src: "{{ slipway_eggo_config | default('') }}"
        dest: "{{ slipway_output_dir | default('') }}"
