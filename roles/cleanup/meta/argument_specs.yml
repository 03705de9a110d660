---
argument_specs:
  main:
    short_description: Remove all that is left after the services and etcd
    options:
      _slipway_phase: &phase
        type: str
        description: The phase of the run, whose deadline applies. The play sets it.
      slipway_task_timeout: &task_timeout
        type: raw
        description: Time for each task, such as V(90) or V(1m30s). If unset, 300 s or the step's own default.

  services:
    short_description: End the pods and remove the services
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  etcd:
    short_description: Remove etcd and its data
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  undo:
    short_description: Undo a failed first installation
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout
