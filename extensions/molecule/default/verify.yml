---
- name: Verify
  hosts: control_plane
  gather_facts: false
  become: true
  tasks:
    - name: See that every node is Ready, with the host's own kubectl
      ansible.builtin.command:
        cmd: kubectl --kubeconfig /etc/kubernetes/admin.conf wait nodes --all --for condition=Ready --timeout 10s
      changed_when: false

- name: Verify the scenario
  hosts: localhost
  gather_facts: false
  tasks:
    - name: See that a deprecation would be shown
      ansible.builtin.assert:
        that: lookup('ansible.builtin.config', 'DEPRECATION_WARNINGS')
