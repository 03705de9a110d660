---
argument_specs:
  main:
    short_description: Collect programs, images and software
    options:
      _slipway_phase: &phase
        type: str
        description: The phase of the run, whose deadline applies. The play sets it.
      slipway_task_timeout: &task_timeout
        type: raw
        description: Time for each task, such as V(90) or V(1m30s). If unset, 300 s or the step's own default.

  packages:
    short_description: Download the distribution's packages
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout
