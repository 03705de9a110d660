---
- name: Run the nodes
  hosts: "{{ query('slipway.k8s.hosts', 'nodes') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: nodes}
  tasks:
    - name: Run the nodes
      ansible.builtin.import_role: {name: slipway.k8s.worker, rolespec_validate: false}

- name: Bring the nodes into service
  hosts: "{{ query('slipway.k8s.hosts', 'nodes', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: nodes}
  tasks:
    - name: Bring the nodes into service
      ansible.builtin.import_role: {name: slipway.k8s.cluster, tasks_from: nodes, rolespec_validate: false}

- name: Upgrade the nodes
  import_playbook: turns.yml

- name: Change the other nodes
  hosts: "{{ query('slipway.k8s.hosts', 'rest') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: turns}
  tasks:
    - name: Change the other nodes
      ansible.builtin.import_role: {name: slipway.k8s.worker, tasks_from: rest, rolespec_validate: false}

- name: Start CoreDNS
  hosts: "{{ query('slipway.k8s.hosts', 'coredns_down') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: dns, _slipway_together: true}
  tasks:
    - name: Start CoreDNS
      ansible.builtin.import_role: {name: slipway.k8s.control_plane, tasks_from: coredns, rolespec_validate: false}

- name: Roll CoreDNS
  hosts: "{{ query('slipway.k8s.hosts', 'coredns') }}"
  serial: 1
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: dns}
  tasks:
    - name: Roll CoreDNS
      ansible.builtin.import_role: {name: slipway.k8s.control_plane, tasks_from: coredns, rolespec_validate: false}

- name: Publish cluster DNS
  hosts: "{{ query('slipway.k8s.hosts', 'dns', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: dns}
  tasks:
    - name: Publish cluster DNS
      ansible.builtin.import_role: {name: slipway.k8s.cluster, tasks_from: dns, rolespec_validate: false}

- name: Bring up the hosts that may be far away
  import_playbook: far.yml

- name: Run the edge nodes
  import_playbook: edge.yml

- name: Run cluster DNS in pods
  hosts: "{{ query('slipway.k8s.hosts', 'pod_dns', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: dns, _slipway_step: pod_dns}
  tasks:
    - name: Publish cluster DNS
      ansible.builtin.import_role: {name: slipway.k8s.cluster, tasks_from: dns, rolespec_validate: false}
