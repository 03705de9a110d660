---
galaxy_info:
  standalone: false
  description: Run etcd
