---
- name: Prove the nodes
  hosts: "{{ query('slipway.k8s.hosts', 'proof') }}"
  strategy: linear
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: verify, _slipway_proof: proof}
  tasks:
    - name: Prove the nodes
      ansible.builtin.import_role: {name: slipway.k8s.worker, tasks_from: proof, rolespec_validate: false}
