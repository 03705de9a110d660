---
- name: Open the API before the control plane changes
  block:
    - name: Find a way to the API
      slipway.k8s.api_access:
        from_plan: early_api_access
      when: lookup('slipway.k8s.due', 'early_api_access')
      delegate_to: "{{ query('slipway.k8s.hosts', 'api_server') | first | default(omit) }}"
      no_log: true

    - name: Install the Kubernetes client where the controller cannot reach the API
      slipway.k8s.kube_client:
        from_plan: early_kube_client
      when: lookup('slipway.k8s.due', 'early_kube_client')
      delegate_to: "{{ query('slipway.k8s.hosts', 'api_runner') | first | default(omit) }}"

    - name: Put the nodes' new certificates on record
      slipway.k8s.cluster_access:
        from_plan: early_cluster_access
      when: lookup('slipway.k8s.due', 'early_cluster_access')
      delegate_to: "{{ query('slipway.k8s.hosts', 'api_runner') | first | default(omit) }}"
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
