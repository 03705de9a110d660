---
- name: Follow the canary
  block:
    - name: Make the change that has waited for its turn
      slipway.k8s.components:
        steps: [rest_preparation, rest_runtime, rest_worker, rest_network]
      when: lookup('slipway.k8s.due', 'rest_preparation', 'rest_runtime', 'rest_worker', 'rest_network')
  always:
    - name: Carry on
      ansible.builtin.meta: clear_host_errors
      when: _slipway_phase is defined
