---
galaxy_info:
  standalone: false
  description: Give a host its keys, programs, packages and container runtime
