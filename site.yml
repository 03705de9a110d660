---
- name: Make the cluster match the inventory
  import_playbook: playbooks/site.yml
