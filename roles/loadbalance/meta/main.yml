---
galaxy_info:
  standalone: false
  description: Balance the API servers
