---
- name: Let hubs join
  hosts: "{{ query('slipway.k8s.hosts', 'hub_token', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: edge}
  tasks:
    - name: Let hubs join
      ansible.builtin.import_role: {name: slipway.k8s.edge, tasks_from: token, rolespec_validate: false}

- name: Start the hubs
  hosts: "{{ query('slipway.k8s.hosts', 'yurthub_start') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: edge}
  tasks:
    - name: Start the hubs
      ansible.builtin.import_role: {name: slipway.k8s.edge, tasks_from: start, rolespec_validate: false}

- name: Certify the hubs
  hosts: "{{ query('slipway.k8s.hosts', 'hub_certificates', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: edge}
  tasks:
    - name: Certify the hubs
      ansible.builtin.import_role: {name: slipway.k8s.edge, tasks_from: certificates, rolespec_validate: false}

- name: Run the edge nodes
  hosts: "{{ query('slipway.k8s.hosts', 'edge') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: edge}
  tasks:
    - name: Run the edge nodes
      ansible.builtin.import_role: {name: slipway.k8s.edge, rolespec_validate: false}

- name: Mark the edge nodes
  hosts: "{{ query('slipway.k8s.hosts', 'edge_nodes', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: edge}
  tasks:
    - name: Mark the edge nodes
      ansible.builtin.import_role: {name: slipway.k8s.edge, tasks_from: marks, rolespec_validate: false}
