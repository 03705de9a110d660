---
argument_specs:
  main:
    short_description: Send the host its keys and certificates
    options:
      slipway_backup_passphrase:
        type: str
        description: The passphrase of the backup's archive.
      _slipway_phase: &phase
        type: str
        description: The phase of the run, whose deadline applies. The play sets it.
      slipway_task_timeout: &task_timeout
        type: raw
        description: Time for each task, such as V(90) or V(1m30s). If unset, 300 s or the step's own default.

  programs:
    short_description: Send programs, install packages, and run the container runtime
    options:
      slipway_mirror:
        type: str
        description: The URL that programs come from, if not their official releases.
      slipway_bundle:
        type: str
        description: The folder or archive that programs come from, for an offline install.
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  record:
    short_description: Update the host's record of the cluster
    options:
      _slipway_authority:
        type: dict
        description: The cluster's keys and bootstrap token, as the role C(prepare) registers them.
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout
