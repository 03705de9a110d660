---
galaxy_info:
  standalone: false
  description: Run the API's load balancers on the hosts
