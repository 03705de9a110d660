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

  before_upgrade:
    short_description: Save etcd's data and the keys on the host
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  copies:
    short_description: Keep the newest backups on two hosts
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  offer:
    short_description: Hand over the backup to restore
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  keys:
    short_description: Lend the keys for the archive of the old data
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
