---
- name: Open the API
  delegate_to: "{{ query('slipway.k8s.hosts', 'api_runner') | first | default(omit) }}"
  block:
    - name: Write the kubeconfig and find a way to the API
      slipway.k8s.api_access:
        from_plan: api_access
      when: lookup('slipway.k8s.due', 'api_access')
      delegate_to: "{{ query('slipway.k8s.hosts', 'api_server') | first | default(omit) }}"
      no_log: true

    - name: Install the Kubernetes client where the controller cannot reach the API
      slipway.k8s.kube_client:
        from_plan: kube_client
      when: lookup('slipway.k8s.due', 'kube_client')

    - name: Grant the components their rights
      slipway.k8s.cluster_access:
        from_plan: cluster_access
      when: lookup('slipway.k8s.due', 'cluster_access')

    - name: Let new kubelets join
      slipway.k8s.bootstrap_token:
        from_plan: bootstrap_token
      when: lookup('slipway.k8s.due', 'bootstrap_token')
      no_log: true

    - name: Apply the pod network
      slipway.k8s.addons:
        from_plan: network_objects
      when: lookup('slipway.k8s.due', 'network_objects')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
