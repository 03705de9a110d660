---
galaxy_info:
  standalone: false
  description: Back up and restore etcd and the keys
