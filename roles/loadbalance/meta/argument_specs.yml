---
argument_specs:
  main:
    short_description: Run HAProxy and keepalived
    options:
      _slipway_together:
        type: bool
        default: false
        description: Start all members that are down at once, and leave healthy ones as they are. The play sets it.
      _slipway_phase:
        type: str
        description: The phase of the run, whose deadline applies. The play sets it.
      slipway_task_timeout:
        type: raw
        description: Time for each task, such as V(90) or V(1m30s). If unset, 300 s or the step's own default.
