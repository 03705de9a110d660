---
- name: Prepare the host
  block:
    - name: Note the hooks that the host is owed
      slipway.k8s.hooks:
        from_plan: announce
      when: lookup('slipway.k8s.due', 'announce')

    - name: Borrow the keys that only other hosts have intact
      slipway.k8s.authority:
        from_plan: lend_keys
      when: lookup('slipway.k8s.due', 'lend_keys')
      delegate_to: "{{ item }}"
      loop: "{{ query('slipway.k8s.hosts', 'key_lenders') }}"
      run_once: true
      register: _slipway_lent
      no_log: true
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
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
