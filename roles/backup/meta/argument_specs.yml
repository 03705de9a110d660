---
argument_specs:
  main:
    short_description: Save etcd's data and the keys
    options:
      slipway_backup_passphrase:
        type: str
        description: The passphrase of the backup's archive.
      slipway_cluster_name:
        type: str
        default: slipway
        description: Names the archive, if the backup goes into a folder.
      _slipway_phase: &phase
        type: str
        description: The phase of the run, whose deadline applies. The play sets it.
      slipway_task_timeout: &task_timeout
        type: raw
        description: Time for each task, such as V(90) or V(1m30s). If unset, 300 s or the step's own default.

  schedule:
    short_description: Keep the backup timer
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  unpack:
    short_description: Unpack a snapshot beside the data
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  swap:
    short_description: Stop the services and swap the data
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  finish:
    short_description: Delete the old data after a restore
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout
