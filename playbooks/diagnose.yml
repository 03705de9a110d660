---
# Writes one archive about the cluster, for a colleague or a bug report. It changes nothing.
- name: Run diagnose
  import_playbook: internal/play.yml
  # Slipway's code may be unpacked into a temporary folder, and a host's disk may be full.
  vars: {_slipway_operation: diagnose, _slipway_environment: {TMPDIR: /dev/shm}}
