---
# Survey, plan, take the plan's tasks, conclude. plugins/plugin_utils/operations.py has the order of the steps.
- name: Run the operation
  become: true
  run_once: false
  ignore_errors: false
  tags: ["{{ query('slipway.k8s.internal', 'tags') }}"]
  block:
    - name: Survey and plan
      vars: {_slipway_task: {phase: survey}}
      any_errors_fatal: false
      block:
        - name: Survey the host
          slipway.k8s.survey:
          when: lookup('slipway.k8s.internal', 'is_surveyed')
          ignore_unreachable: "{{ lookup('slipway.k8s.internal', 'survey_may_fail') }}"
          ignore_errors: "{{ lookup('slipway.k8s.internal', 'survey_may_fail') }}" # noqa: ignore-errors
        - name: Survey the members outside the play
          slipway.k8s.survey:
          delegate_to: "{{ _slipway_member }}"
          loop: "{{ query('slipway.k8s.internal', 'members_outside') }}"
          loop_control: {loop_var: _slipway_member}
          run_once: true
          ignore_unreachable: true
          # Without it, `run_once` would end the play at an unreachable host, and Ansible would call that a success.
          ignore_errors: true # noqa: ignore-errors
        - name: Look for the files that only other hosts have named
          slipway.k8s.survey: {paths: "{{ _slipway_look.paths }}"}
          delegate_to: "{{ _slipway_look.host }}"
          loop: "{{ query('slipway.k8s.internal', 'second_looks') }}"
          loop_control: {loop_var: _slipway_look, label: "{{ _slipway_look.host }}"}
          run_once: true
          ignore_unreachable: true
          ignore_errors: true # noqa: ignore-errors
        - name: Plan
          slipway.k8s.controller: {work: plan}
          run_once: true

    - name: Take the tasks
      # Whatever the user's play says: members that start together wait for each other.
      throttle: 0
      any_errors_fatal: false
      block:
        # plugins/plugin_utils/run/rounds.py says how the tasks stay in order.
        - name: Begin the plan
          ansible.builtin.include_tasks: round.yml
          loop: "{{ query('slipway.k8s.internal', 'rounds') }}"
          loop_control: {loop_var: _slipway_round}
          run_once: "{{ lookup('slipway.k8s.internal', 'has_all_work') }}"

    - name: See that all of the plan was done
      slipway.k8s.controller: {work: conclude}
      vars: {_slipway_task: {phase: conclude}}
      when: lookup('slipway.k8s.internal', 'concludes')
      run_once: "{{ lookup('slipway.k8s.internal', 'went_well') }}"
