---
galaxy_info:
  standalone: false
  description: Run the operator's scripts
