---
- name: Take down the workers
  hosts: "{{ query('slipway.k8s.hosts', 'remove_workers') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: remove}
  tasks:
    - name: Take down the workers
      ansible.builtin.import_role: {name: slipway.k8s.cleanup, tasks_from: services, rolespec_validate: false}

- name: Take down the control plane and the balancers
  hosts: "{{ query('slipway.k8s.hosts', 'remove_services') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: remove}
  tasks:
    - name: Take down the control plane and the balancers
      ansible.builtin.import_role: {name: slipway.k8s.cleanup, tasks_from: services, rolespec_validate: false}

- name: Take the hosts out of the cluster
  hosts: "{{ query('slipway.k8s.hosts', 'etcd_leave', 'delete_nodes', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: remove}
  tasks:
    - name: Take the hosts out of the cluster
      ansible.builtin.import_role: {name: slipway.k8s.cluster, tasks_from: forget, rolespec_validate: false}

- name: Take down etcd
  hosts: "{{ query('slipway.k8s.hosts', 'remove_etcd') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: remove}
  tasks:
    - name: Take down etcd
      ansible.builtin.import_role: {name: slipway.k8s.cleanup, tasks_from: etcd, rolespec_validate: false}
