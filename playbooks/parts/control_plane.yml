---
# Members that are down start together; those that serve change one at a time.
- name: Start etcd
  hosts: "{{ query('slipway.k8s.hosts', 'etcd_down') }}"
  gather_facts: false
  become: true
  vars: {_slipway_phase: etcd, _slipway_together: true}
  roles: [slipway.k8s.etcd]

- name: Look after etcd's space
  hosts: "{{ query('slipway.k8s.hosts', 'etcd_upkeep', once=true) }}"
  gather_facts: false
  become: true
  vars: {_slipway_phase: etcd}
  tasks:
    - name: Look after etcd's space
      ansible.builtin.import_role: {name: slipway.k8s.etcd, tasks_from: upkeep}

- name: Make room in etcd
  hosts: "{{ query('slipway.k8s.hosts', 'etcd_prune', once=true) }}"
  gather_facts: false
  become: true
  vars: {_slipway_phase: etcd}
  tasks:
    - name: Make room in etcd
      ansible.builtin.import_role: {name: slipway.k8s.etcd, tasks_from: prune}

- name: Join etcd
  hosts: "{{ query('slipway.k8s.hosts', 'etcd_join') }}"
  serial: 1
  gather_facts: false
  become: true
  vars: {_slipway_phase: etcd}
  tasks:
    - name: Join etcd
      ansible.builtin.import_role: {name: slipway.k8s.etcd, tasks_from: join}

- name: Roll etcd
  hosts: "{{ query('slipway.k8s.hosts', 'etcd') }}"
  serial: 1
  gather_facts: false
  become: true
  vars: {_slipway_phase: etcd}
  roles: [slipway.k8s.etcd]

- name: Start the balancers
  hosts: "{{ query('slipway.k8s.hosts', 'loadbalance_down') }}"
  gather_facts: false
  become: true
  vars: {_slipway_phase: loadbalance, _slipway_together: true}
  roles: [slipway.k8s.loadbalance]

- name: Roll the balancers
  hosts: "{{ query('slipway.k8s.hosts', 'loadbalance') }}"
  serial: 1
  gather_facts: false
  become: true
  vars: {_slipway_phase: loadbalance}
  roles: [slipway.k8s.loadbalance]

- name: Run the nodes' own proxies
  hosts: "{{ query('slipway.k8s.hosts', 'local_proxy') }}"
  gather_facts: false
  become: true
  vars: {_slipway_phase: loadbalance}
  tasks:
    - name: Run the nodes' own proxies
      ansible.builtin.import_role: {name: slipway.k8s.loadbalance, tasks_from: local_proxy}

- name: Start the control plane
  hosts: "{{ query('slipway.k8s.hosts', 'control_plane_down') }}"
  gather_facts: false
  become: true
  vars: {_slipway_phase: control_plane, _slipway_together: true}
  roles: [slipway.k8s.control_plane]

- name: Roll the control plane
  hosts: "{{ query('slipway.k8s.hosts', 'control_plane') }}"
  serial: 1
  gather_facts: false
  become: true
  vars: {_slipway_phase: control_plane}
  roles: [slipway.k8s.control_plane]
