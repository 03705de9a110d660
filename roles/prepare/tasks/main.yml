---
- name: Prepare the host
  block:
    - name: Note the hooks that the host is owed
      slipway.k8s.hooks:
        from_plan: announce
      when: lookup('slipway.k8s.due', 'announce')

    - name: Take up the cluster's keys
      slipway.k8s.authority:
        from_plan: authority
      when: lookup('slipway.k8s.due', 'authority')
      delegate_to: "{{ query('slipway.k8s.hosts', 'key_holder') | first | default(omit) }}"
      run_once: true
      register: _slipway_authority
      no_log: true

    - name: Send keys and certificates
      slipway.k8s.credentials:
        from_plan: credentials
      when: lookup('slipway.k8s.due', 'credentials')
      no_log: true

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

    - name: Install packages and kernel settings
      slipway.k8s.preparation:
        from_plan: preparation
      when: lookup('slipway.k8s.due', 'preparation')

    - name: Run the container runtime
      slipway.k8s.runtime:
        from_plan: runtime
      when: lookup('slipway.k8s.due', 'runtime')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
