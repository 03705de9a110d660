---
slipway_batch_size: 2
slipway_addons:
  - addons/site.yml.j2
slipway_hooks:
  - {script: hooks/free-space.sh, type: prehook, operations: [deploy, join, upgrade]}
