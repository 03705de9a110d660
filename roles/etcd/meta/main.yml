---
galaxy_info:
  standalone: false
  description: Run the cluster's etcd on the hosts
