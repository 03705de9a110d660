---
# Edge hosts may be behind slow links. Those that need programs come after the others, each at its own pace.
- name: Bring up the edge hosts
  hosts: "{{ query('slipway.k8s.hosts', 'far') }}"
  strategy: free
  # The step is recorded as failed, and the run goes on even if no other host is left in the play.
  ignore_unreachable: true
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: edge, _slipway_step: prehooks}
  tasks:
    - name: Prepare the hosts
      ansible.builtin.import_role: {name: slipway.k8s.prepare, tasks_from: programs, rolespec_validate: false}
    - name: Run the hosts' prehooks
      ansible.builtin.import_role: {name: slipway.k8s.hooks, rolespec_validate: false}
    - name: Run the nodes
      ansible.builtin.import_role: {name: slipway.k8s.worker, rolespec_validate: false}

- name: Bring the edge hosts into service
  hosts: "{{ query('slipway.k8s.hosts', 'far_nodes', once=true) }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: edge, _slipway_step: far_nodes}
  tasks:
    - name: Bring the edge hosts into service
      ansible.builtin.import_role: {name: slipway.k8s.cluster, tasks_from: nodes, rolespec_validate: false}

- name: Take the edge hosts in turn
  hosts: "{{ query('slipway.k8s.hosts', 'far_turns') }}"
  serial: "{{ query('slipway.k8s.hosts', batches=true) | last }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: edge}
  tasks:
    - name: Take the edge hosts in turn
      ansible.builtin.import_role: {name: slipway.k8s.worker, tasks_from: turn, rolespec_validate: false}
