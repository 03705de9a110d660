---
argument_specs:
  main:
    short_description: Run yurthub, and point the node at it
    options:
      slipway_yurthub_token: &yurthub_token
        type: str
        description: The bootstrap token for the hubs. If unset, the run makes one.
      _slipway_phase: &phase
        type: str
        description: The phase of the run, whose deadline applies. The play sets it.
      slipway_task_timeout: &task_timeout
        type: raw
        description: Time for each task, such as V(90) or V(1m30s). If unset, 300 s or the step's own default.

  token:
    short_description: Make a short-lived token for the hubs
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  start:
    short_description: Start yurthub
    options:
      slipway_yurthub_token: *yurthub_token
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  certificates:
    short_description: Grant the hubs their rights and certificates
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  marks:
    short_description: Mark the Nodes for OpenYurt, and approve renewals
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout
