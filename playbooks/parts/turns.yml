---
- name: Take the hosts in turn
  hosts: "{{ query('slipway.k8s.hosts', 'turns') }}"
  serial: "{{ query('slipway.k8s.hosts', batches=true) }}"
  strategy: linear
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: turns, _slipway_proof: canary}
  tasks:
    - name: Take the hosts in turn
      ansible.builtin.import_role: {name: slipway.k8s.worker, tasks_from: turn, rolespec_validate: false}

    - name: Prove the host if it is a canary
      ansible.builtin.import_role: {name: slipway.k8s.worker, tasks_from: proof, rolespec_validate: false}
