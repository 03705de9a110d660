---
- name: Remove the services
  block:
    - name: End the pods and remove the services
      slipway.k8s.cleanup:
        from_plan: remove_services
        scope: services
      when: lookup('slipway.k8s.due', 'remove_services')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
