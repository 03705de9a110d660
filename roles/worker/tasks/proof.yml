---
- name: Prove the nodes
  block:
    - name: Start a pod on each node
      slipway.k8s.proof:
        from_plan: "{{ _slipway_proof }}"
        stage: start
      when: lookup('slipway.k8s.due', _slipway_proof)
      delegate_to: "{{ query('slipway.k8s.hosts', 'api_runner') | first | default(omit) }}"
      run_once: true
    - name: Reach a Service and resolve a name from the pod
      slipway.k8s.proof:
        from_plan: "{{ _slipway_proof }}"
        stage: look_out
      when: lookup('slipway.k8s.due', _slipway_proof)
    - name: Reach the pods from another node
      slipway.k8s.proof:
        from_plan: "{{ _slipway_proof }}"
        stage: call
      when: lookup('slipway.k8s.due', _slipway_proof)
      delegate_to: "{{ item }}"
      loop: "{{ query('slipway.k8s.hosts', _slipway_proof ~ '_witnesses') }}"
      run_once: true
  always:
    - name: End the proof
      when: lookup('slipway.k8s.due', _slipway_proof ~ '_end')
      block:
        - name: Delete the pods
          slipway.k8s.proof:
            from_plan: "{{ _slipway_proof }}_end"
            stage: end
          delegate_to: "{{ query('slipway.k8s.hosts', 'api_runner') | first | default(omit) }}"
          run_once: true
        - name: See that the node was proved
          slipway.k8s.proof:
            from_plan: "{{ _slipway_proof }}_end"
            stage: judge
      always:
        - name: Carry on
          ansible.builtin.meta: clear_host_errors
          when: _slipway_phase is defined
