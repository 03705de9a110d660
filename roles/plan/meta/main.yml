---
galaxy_info:
  standalone: false
  description: Survey the hosts, plan a run and conclude it
