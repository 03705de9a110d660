---
argument_specs:
  main:
    short_description: Run a host's hooks
    options:
      _slipway_step:
        type: str
        choices: [prehooks, posthooks]
        description: Which hooks to run, if the phase is not named after them. The play sets it.
      _slipway_phase: &phase
        type: str
        required: true
        description: The phase of the run, whose deadline applies. The play sets it.
      slipway_task_timeout: &task_timeout
        type: raw
        description: Time for each task, such as V(90) or V(1m30s). If unset, 300 s or the step's own default.

  cluster:
    short_description: Run the cluster's hooks on a control-plane host
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout
