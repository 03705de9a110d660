---
galaxy_info:
  standalone: false
  description: Internal. Survey, plan, and take the plan's steps
# Else Ansible asks, for each host before each task, whether the role has run there, and that reads the disk.
allow_duplicates: true
