---
# In place of task.yml, for the step that runs the operator's task file. See plugins/plugin_utils/run/task_files.py.
- name: Take the task
  block:
    - name: "{{ _slipway_task.title }}"
      slipway.k8s.step:
      ignore_unreachable: true
    - name: Go through the task file
      when: lookup('slipway.k8s.internal', 'is_in_file')
      block:
        - name: Keep the file's tasks within the deadline
          timeout: "{{ lookup('slipway.k8s.internal', 'seconds_in_file') }}"
          # Ansible would go on with the next task, as if this one had been done.
          ignore_unreachable: false
          block:
            - name: Gather facts for the task file
              ansible.builtin.setup:
            - name: Include the task file
              ansible.builtin.include_tasks: "{{ lookup('slipway.k8s.internal', 'task_file') }}"
            - name: Run the handlers of the task file's roles
              ansible.builtin.meta: flush_handlers
          rescue:
            - name: Note which task of the file has failed
              slipway.k8s.step: {leaves_file: true, failure: true}
              timeout: 0
        - name: See that the task file has gone well
          slipway.k8s.step: {leaves_file: true}
  rescue:
    - name: Note the failure for the end of the run
      slipway.k8s.step:
        failure: "{{ ansible_failed_result.msg | default('The task failed.') }}"
