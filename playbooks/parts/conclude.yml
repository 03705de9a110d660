---
# Ansible ends a playbook when all hosts of a play have failed. So that a run always gets here,
# the roles clear their hosts' errors, and the plan keeps a failed host out of later plays.
- name: Conclude
  hosts: "{{ query('slipway.k8s.hosts', 'closing') }}"
  gather_facts: false
  become: true
  vars: {_slipway_phase: conclude}
  tasks:
    - name: See that all of the plan was done
      slipway.k8s.conclude:
