---
# The plan gives each play its hosts, so a play with nothing to do costs nothing.
# Members that are down start together; those that serve change one at a time.
- name: Prepare the hosts
  hosts: "{{ query('slipway.k8s.hosts', 'prepare') }}"
  <<: &stage {gather_facts: false, become: true}
  vars: {_slipway_phase: prepare}
  roles: [slipway.k8s.prepare]

- name: Start etcd
  hosts: "{{ query('slipway.k8s.hosts', 'etcd_down') }}"
  <<: *stage
  vars: {_slipway_phase: etcd, _slipway_together: true}
  roles: [slipway.k8s.etcd]

- name: Roll etcd
  hosts: "{{ query('slipway.k8s.hosts', 'etcd') }}"
  serial: 1
  <<: *stage
  vars: {_slipway_phase: etcd}
  roles: [slipway.k8s.etcd]

- name: Start the balancers
  hosts: "{{ query('slipway.k8s.hosts', 'loadbalance_down') }}"
  <<: *stage
  vars: {_slipway_phase: loadbalance, _slipway_together: true}
  roles: [slipway.k8s.loadbalance]

- name: Roll the balancers
  hosts: "{{ query('slipway.k8s.hosts', 'loadbalance') }}"
  serial: 1
  <<: *stage
  vars: {_slipway_phase: loadbalance}
  roles: [slipway.k8s.loadbalance]

- name: Run the nodes' own proxies
  hosts: "{{ query('slipway.k8s.hosts', 'local_proxy') }}"
  <<: *stage
  vars: {_slipway_phase: loadbalance}
  tasks:
    - name: Run the nodes' own proxies
      ansible.builtin.import_role: {name: slipway.k8s.loadbalance, tasks_from: local_proxy}

- name: Start the control plane
  hosts: "{{ query('slipway.k8s.hosts', 'control_plane_down') }}"
  <<: *stage
  vars: {_slipway_phase: control_plane, _slipway_together: true}
  roles: [slipway.k8s.control_plane]

- name: Roll the control plane
  hosts: "{{ query('slipway.k8s.hosts', 'control_plane') }}"
  serial: 1
  <<: *stage
  vars: {_slipway_phase: control_plane}
  roles: [slipway.k8s.control_plane]

- name: Open the API
  hosts: "{{ query('slipway.k8s.hosts', 'driver') }}"
  <<: *stage
  vars: {_slipway_phase: control_plane}
  tasks:
    - name: Open the API
      ansible.builtin.import_role: {name: slipway.k8s.cluster, tasks_from: access}

- name: Run the nodes
  hosts: "{{ query('slipway.k8s.hosts', 'nodes') }}"
  <<: *stage
  vars: {_slipway_phase: nodes}
  roles: [slipway.k8s.worker]

- name: Bring the nodes into service
  hosts: "{{ query('slipway.k8s.hosts', 'driver') }}"
  <<: *stage
  vars: {_slipway_phase: nodes}
  tasks:
    - name: Bring the nodes into service
      ansible.builtin.import_role: {name: slipway.k8s.cluster, tasks_from: nodes}

- name: Start CoreDNS
  hosts: "{{ query('slipway.k8s.hosts', 'coredns_down') }}"
  <<: *stage
  vars: {_slipway_phase: dns, _slipway_together: true}
  tasks:
    - name: Start CoreDNS
      ansible.builtin.import_role: {name: slipway.k8s.control_plane, tasks_from: coredns}

- name: Roll CoreDNS
  hosts: "{{ query('slipway.k8s.hosts', 'coredns') }}"
  serial: 1
  <<: *stage
  vars: {_slipway_phase: dns}
  tasks:
    - name: Roll CoreDNS
      ansible.builtin.import_role: {name: slipway.k8s.control_plane, tasks_from: coredns}

- name: Publish cluster DNS
  hosts: "{{ query('slipway.k8s.hosts', 'driver') }}"
  <<: *stage
  vars: {_slipway_phase: dns}
  tasks:
    - name: Publish cluster DNS
      ansible.builtin.import_role: {name: slipway.k8s.cluster, tasks_from: dns}

- name: Apply the addons
  hosts: "{{ query('slipway.k8s.hosts', 'driver') }}"
  <<: *stage
  vars: {_slipway_phase: addons}
  tasks:
    - name: Apply the addons
      ansible.builtin.import_role: {name: slipway.k8s.cluster, tasks_from: addons}

- name: Remove what nothing uses any more
  hosts: "{{ query('slipway.k8s.hosts', 'retire') }}"
  <<: *stage
  vars: {_slipway_phase: verify}
  tasks:
    - name: Remove what nothing uses any more
      ansible.builtin.import_role: {name: slipway.k8s.worker, tasks_from: retire}

- name: Verify the cluster
  hosts: "{{ query('slipway.k8s.hosts', 'driver') }}"
  <<: *stage
  vars: {_slipway_phase: verify}
  tasks:
    - name: Verify the cluster
      ansible.builtin.import_role: {name: slipway.k8s.cluster, tasks_from: verify}
