---
galaxy_info:
  standalone: false
  description: Make the hosts workers of the cluster
