---
galaxy_info:
  standalone: false
  description: Remove what Slipway put on a host
