---
argument_specs:
  main:
    short_description: Survey the hosts and plan
    description: It reads every C(slipway_) variable of the inventory, and validates them itself.
    options:
      _slipway_operation:
        type: str
        required: true
        choices: [site, join, delete, cleanup, convert, revert, status, reboot, backup, restore, rotate_ca, bundle]
        description: What the run is for. The playbook sets it.
      _slipway_stage:
        type: str
        choices: [trust, reissue, drop, idle]
        description: For V(rotate_ca), the stage that this pass is for. The playbook sets it.
      slipway_nodes:
        type: raw
        description: The hosts to work on, as a list or as names separated by commas, spaces or lines.
      slipway_deadline:
        type: raw
        description: Time for the whole run.
      slipway_phase_deadlines:
        type: raw
        description: Time for each phase, by its name.
      _slipway_phase: &phase
        type: str
        description: The phase of the run, whose deadline applies. The play sets it.
      slipway_task_timeout: &task_timeout
        type: raw
        description: Time for each task, such as V(90) or V(1m30s). If unset, 300 s or the step's own default.

  begin:
    short_description: Take the lease outside --limit, and note the hooks that the cluster is owed
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  end:
    short_description: Release the lease outside --limit, and see that all of the plan was done
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  lease:
    short_description: Take the lease, which keeps other runs out
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  release:
    short_description: Release the lease
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout
