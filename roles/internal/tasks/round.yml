---
- name: Choose the next tasks
  ansible.builtin.include_tasks: "{{ _slipway_task.file }}"
  loop: "{{ query('slipway.k8s.internal', 'tasks') }}"
  loop_control: {loop_var: _slipway_task, label: "{{ _slipway_task.title }}"}
