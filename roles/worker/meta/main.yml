---
galaxy_info:
  standalone: false
  description: Run a node
