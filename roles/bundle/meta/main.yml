---
galaxy_info:
  standalone: false
  description: Collect everything for an offline install
