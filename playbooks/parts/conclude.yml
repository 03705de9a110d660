---
# Ansible ends a playbook when all hosts of a play have failed. So that a run always gets here,
# the roles clear their hosts' errors, and the plan keeps a failed host out of later plays.
- name: Undo failed first installations
  hosts: "{{ query('slipway.k8s.hosts', 'undo') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: conclude}
  tasks:
    - name: Undo failed first installations
      ansible.builtin.import_role: {name: slipway.k8s.cleanup, tasks_from: undo, rolespec_validate: false}

- name: Release the lease
  hosts: "{{ query('slipway.k8s.hosts', 'lessors_in_play') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: conclude}
  tasks:
    - name: Release the lease
      ansible.builtin.import_role: {name: slipway.k8s.plan, tasks_from: release, rolespec_validate: false}

- name: Conclude
  hosts: "{{ query('slipway.k8s.hosts', 'closing') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  vars: {_slipway_phase: conclude}
  tasks:
    - name: Conclude
      ansible.builtin.import_role: {name: slipway.k8s.plan, tasks_from: end, rolespec_validate: false}
