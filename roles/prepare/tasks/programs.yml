---
- name: Equip the host
  block:
    - name: Send programs and images
      slipway.k8s.binaries:
        from_plan: binaries
      when: lookup('slipway.k8s.due', 'binaries')

    - name: Install the operator's software
      slipway.k8s.software:
        from_plan: software
      when: lookup('slipway.k8s.due', 'software')

    - name: Open the ports
      slipway.k8s.open_ports:
        from_plan: open_ports
      when: lookup('slipway.k8s.due', 'open_ports')

    - name: Install packages, and run the container runtime and the node's proxy
      slipway.k8s.components:
        steps: [preparation, runtime, local_proxy]
      when: lookup('slipway.k8s.due', 'preparation', 'runtime', 'local_proxy')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
