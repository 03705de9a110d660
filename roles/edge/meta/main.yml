---
galaxy_info:
  standalone: false
  description: Make the hosts OpenYurt nodes of the cluster
