---
galaxy_info:
  standalone: false
  description: Run OpenYurt nodes
