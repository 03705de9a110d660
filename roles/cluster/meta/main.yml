---
galaxy_info:
  standalone: false
  description: Keep the cluster's API objects
