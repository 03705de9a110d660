---
argument_specs:
  main:
    short_description: Run the kubelet, kube-proxy and the pod network
    options:
      _slipway_phase: &phase
        type: str
        description: The phase of the run, whose deadline applies. The play sets it.
      slipway_task_timeout: &task_timeout
        type: raw
        description: Time for each task, such as V(90) or V(1m30s). If unset, 300 s or the step's own default.

  turn:
    short_description: Drain, upgrade or reboot, and uncordon the node
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  retire:
    short_description: Remove the node's services that nothing uses any more
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  proof:
    short_description: Prove the node with a pod
    options:
      _slipway_proof:
        type: str
        choices: [canary, proof]
        description: Whether other nodes wait for this proof, or it is the run's last. The play sets it.
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  rest:
    short_description: Make the change that has waited for its turn
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout
