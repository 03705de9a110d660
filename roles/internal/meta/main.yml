---
galaxy_info:
  standalone: false
  description: Internal. Survey, plan, and take the plan's steps
