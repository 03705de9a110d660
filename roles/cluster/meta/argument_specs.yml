---
argument_specs:
  access:
    short_description: Write the kubeconfig, grant rights, let kubelets join and apply the pod network
    options:
      _slipway_authority:
        type: dict
        description: The cluster's keys and bootstrap token, as the role C(prepare) registers them.
      _slipway_phase: &phase
        type: str
        description: The phase of the run, whose deadline applies. The play sets it.
      slipway_task_timeout: &task_timeout
        type: raw
        description: Time for each task, such as V(90) or V(1m30s). If unset, 300 s or the step's own default.

  early_access:
    short_description: Find a way to the API before the control plane changes
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  nodes:
    short_description: Label and certify the nodes, and wait until they are Ready
    options:
      _slipway_step: &step
        type: str
        description: The step of the plan, if not the one of the same name. The play sets it.
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  dns:
    short_description: Publish cluster DNS
    options:
      _slipway_step: *step
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  addons:
    short_description: Apply the addons
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  drain:
    short_description: Cordon nodes and evict their pods
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  forget:
    short_description: Remove the etcd members and Nodes of hosts that leave
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  stale_pods:
    short_description: Replace the pods that know only the old CA
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout

  verify:
    short_description: See that etcd, the API and DNS answer
    options:
      _slipway_phase: *phase
      slipway_task_timeout: *task_timeout
