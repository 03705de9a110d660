---
# Members that are down start together; those that serve change one at a time.
- name: Start etcd
  hosts: "{{ query('slipway.k8s.hosts', 'etcd_down') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: etcd, _slipway_together: true}
  tasks:
    - name: Start etcd
      ansible.builtin.import_role: {name: slipway.k8s.etcd, rolespec_validate: false}

- name: Await the new etcd
  hosts: "{{ query('slipway.k8s.hosts', 'etcd_new') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: etcd}
  tasks:
    - name: Await the new etcd
      ansible.builtin.import_role: {name: slipway.k8s.etcd, rolespec_validate: false}

- name: Look after etcd's space
  hosts: "{{ query('slipway.k8s.hosts', 'etcd_upkeep', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: etcd}
  tasks:
    - name: Look after etcd's space
      ansible.builtin.import_role: {name: slipway.k8s.etcd, tasks_from: upkeep, rolespec_validate: false}

- name: Make room in etcd
  hosts: "{{ query('slipway.k8s.hosts', 'etcd_prune', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: etcd}
  tasks:
    - name: Make room in etcd
      ansible.builtin.import_role: {name: slipway.k8s.etcd, tasks_from: prune, rolespec_validate: false}

- name: Join etcd
  hosts: "{{ query('slipway.k8s.hosts', 'etcd_join') }}"
  serial: 1
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: etcd}
  tasks:
    - name: Join etcd
      ansible.builtin.import_role: {name: slipway.k8s.etcd, tasks_from: join, rolespec_validate: false}

- name: Roll etcd
  hosts: "{{ query('slipway.k8s.hosts', 'etcd') }}"
  serial: 1
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: etcd}
  tasks:
    - name: Roll etcd
      ansible.builtin.import_role: {name: slipway.k8s.etcd, rolespec_validate: false}

- name: Start the balancers
  hosts: "{{ query('slipway.k8s.hosts', 'loadbalance_down') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: loadbalance, _slipway_together: true}
  tasks:
    - name: Start the balancers
      ansible.builtin.import_role: {name: slipway.k8s.loadbalance, rolespec_validate: false}

- name: Roll the balancers
  hosts: "{{ query('slipway.k8s.hosts', 'loadbalance') }}"
  serial: 1
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: loadbalance}
  tasks:
    - name: Roll the balancers
      ansible.builtin.import_role: {name: slipway.k8s.loadbalance, rolespec_validate: false}

- name: Start the control plane
  hosts: "{{ query('slipway.k8s.hosts', 'control_plane_down') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: control_plane, _slipway_together: true}
  tasks:
    - name: Start the control plane
      ansible.builtin.import_role: {name: slipway.k8s.control_plane, rolespec_validate: false}

- name: Roll the control plane
  hosts: "{{ query('slipway.k8s.hosts', 'control_plane') }}"
  serial: 1
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: control_plane}
  tasks:
    - name: Roll the control plane
      ansible.builtin.import_role: {name: slipway.k8s.control_plane, rolespec_validate: false}
