---
galaxy_info:
  standalone: false
  description: Run the control plane on the hosts
