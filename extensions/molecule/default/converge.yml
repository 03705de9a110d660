---
- name: Deploy
  import_playbook: ../../../playbooks/site.yml
