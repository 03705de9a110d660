---
argument_specs:
  main:
    short_description: Run the member
    options:
      _slipway_together:
        type: bool
        default: false
        description: Start all members that are down at once, and leave healthy ones as they are. The play sets it.
      _slipway_phase: &phase
        type: str
        description: The phase of the run, whose deadline applies. The play sets it.
      slipway_task_timeout: &task_timeout
        type: raw
        description: Time for each task, such as V(90) or V(1m30s). If unset, 300 s or the step's own default.

  join:
    short_description: Join as a learner, and be promoted
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  prune:
    short_description: Remove the former selves of members that must join again
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  upkeep:
    short_description: Defragment etcd
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout
