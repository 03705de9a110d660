---
# A host that fails stays in the play for the steps that end the run in good order. The last task fails it.
- name: Take the task
  block:
    - name: "{{ _slipway_task.title }}"
      slipway.k8s.step:
      delegate_to: "{{ lookup('slipway.k8s.internal', 'delegate') or omit }}"
      no_log: "{{ _slipway_task.secret or omit }}"
      ignore_unreachable: true
  rescue:
    - name: Note the failure for the end of the run
      slipway.k8s.step:
        failure: "{{ ansible_failed_result.msg | default('The task failed.') }}"
