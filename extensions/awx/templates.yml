---
# For `awx import -f yaml`: see docs/awx.md.

# `awx import` ignores this key; the rest refers to it.
shared:
  # These three must exist already. Change their names here.
  organization: &organization {type: organization, name: Default}
  project: &project {type: project, name: Slipway, organization: *organization}
  credential: &credential
    type: credential
    name: Slipway hosts
    organization: *organization
    credential_type: {type: credential_type, name: Machine, kind: ssh}

  job: &job
    project: *project
    forks: 25
    survey_enabled: true
    ask_credential_on_launch: true
    ask_verbosity_on_launch: true

  # An answer overrides the inventory, and so would an empty default. Optional questions therefore have none.
  questions:
    - &deadline
      variable: slipway_deadline
      question_name: Deadline
      question_description: Time for the whole run, such as 45m or 1h30m.
      type: text
      required: false
    - &nodes
      variable: slipway_nodes
      question_name: Hosts
      question_description: Inventory names or addresses, one on each line. To reboot or maintain, `all` will do.
      type: textarea
      required: true
    - &batch_size
      variable: slipway_batch_size
      question_name: Batch size
      question_description: Workers that are upgraded, rebooted or maintained at once.
      type: integer
      min: 1
      max: 10000
      required: false
    - &task_file
      variable: slipway_maintain_tasks
      question_name: Task file
      question_description: Its path in the project, or on the volume that jobs mount.
      type: text
      required: true
    - &confirm
      variable: slipway_confirm
      question_name: Cluster name
      question_description: Type the cluster's name to confirm.
      type: text
      required: true
    - &backup_file
      variable: slipway_backup_file
      question_name: Archive
      question_description: Its path on the jobs' volume, such as /srv/slipway/backups/NAME. The hosts keep a copy.
      type: text
      required: true
    - &archive_to_restore
      variable: slipway_backup_file
      question_name: Archive
      question_description: Its path on the volume that jobs mount, or the name of one on the hosts.
      type: text
      required: true
    - &passphrase
      variable: slipway_backup_passphrase
      question_name: Passphrase
      question_description: The archive holds the cluster's keys and Secrets, and is encrypted with this.
      type: password
      required: true
    - &passphrase_if_any
      variable: slipway_backup_passphrase
      question_name: Passphrase
      question_description: The one that the archive is encrypted with. One on the hosts needs none while they store it.
      type: password
      required: false

inventory:
  # The fleet's clusters have their own inventories, but AWX wants one for every job.
  - name: Slipway fleet
    description: Empty on purpose.
    organization: *organization
    natural_key: &fleet_inventory {type: inventory, name: Slipway fleet, organization: *organization}

job_templates:
  - <<: *job
    name: Slipway plan
    description: Show what Slipway site would change.
    playbook: playbooks/site.yml
    ask_inventory_on_launch: true
    job_type: check
    diff_mode: true
    natural_key: &plan {type: job_template, name: Slipway plan, organization: *organization}
    related:
      credentials: [*credential]
      survey_spec:
        name: ""
        description: ""
        spec: [*batch_size, *deadline]

  - <<: *job
    name: Slipway site
    description: Make the cluster match the inventory.
    playbook: playbooks/site.yml
    ask_inventory_on_launch: true
    natural_key: &site {type: job_template, name: Slipway site, organization: *organization}
    related:
      credentials: [*credential]
      survey_spec:
        name: ""
        description: ""
        spec: [*batch_size, *deadline]

  - <<: *job
    name: Slipway join
    description: Add hosts of the inventory to the cluster.
    playbook: playbooks/join.yml
    ask_inventory_on_launch: true
    natural_key: {type: job_template, name: Slipway join, organization: *organization}
    related:
      credentials: [*credential]
      survey_spec:
        name: ""
        description: ""
        spec: [*nodes, *deadline]

  - <<: *job
    name: Slipway delete
    description: Drain hosts and remove them from the cluster.
    playbook: playbooks/delete.yml
    ask_inventory_on_launch: true
    natural_key: {type: job_template, name: Slipway delete, organization: *organization}
    related:
      credentials: [*credential]
      survey_spec:
        name: ""
        description: ""
        spec: [*nodes, *deadline]

  - <<: *job
    name: Slipway convert
    description: Turn nodes into OpenYurt nodes.
    playbook: playbooks/convert.yml
    ask_inventory_on_launch: true
    natural_key: {type: job_template, name: Slipway convert, organization: *organization}
    related:
      credentials: [*credential]
      survey_spec:
        name: ""
        description: ""
        spec: [*nodes, *deadline]

  - <<: *job
    name: Slipway revert
    description: Turn OpenYurt nodes back into plain ones.
    playbook: playbooks/revert.yml
    ask_inventory_on_launch: true
    natural_key: {type: job_template, name: Slipway revert, organization: *organization}
    related:
      credentials: [*credential]
      survey_spec:
        name: ""
        description: ""
        spec: [*nodes, *deadline]

  - <<: *job
    name: Slipway status
    description: Report health, drift and expiry. It changes nothing.
    playbook: playbooks/status.yml
    ask_inventory_on_launch: true
    natural_key: {type: job_template, name: Slipway status, organization: *organization}
    related:
      credentials: [*credential]
      survey_spec:
        name: ""
        description: ""
        spec: [*deadline]

  - <<: *job
    name: Slipway diagnose
    description: Write an archive of logs and states, for a colleague or a bug report. It changes nothing.
    playbook: playbooks/diagnose.yml
    ask_inventory_on_launch: true
    natural_key: {type: job_template, name: Slipway diagnose, organization: *organization}
    related:
      credentials: [*credential]
      survey_spec:
        name: ""
        description: ""
        spec:
          - variable: slipway_output_dir
            question_name: Folder
            question_description: Where the archive is written, on the jobs' volume, such as /srv/slipway/NAME.
            type: text
            required: true
          - *deadline

  - <<: *job
    name: Slipway reboot
    description: Drain and reboot hosts in turn.
    playbook: playbooks/reboot.yml
    ask_inventory_on_launch: true
    natural_key: {type: job_template, name: Slipway reboot, organization: *organization}
    related:
      credentials: [*credential]
      survey_spec:
        name: ""
        description: ""
        spec: [*nodes, *batch_size, *deadline]

  - <<: *job
    name: Slipway maintain
    description: Drain hosts in turn, run a task file on each, and reboot those that ask for it.
    playbook: playbooks/maintain.yml
    ask_inventory_on_launch: true
    natural_key: {type: job_template, name: Slipway maintain, organization: *organization}
    related:
      credentials: [*credential]
      survey_spec:
        name: ""
        description: ""
        spec: [*nodes, *task_file, *batch_size, *deadline]

  - <<: *job
    name: Slipway backup
    description: Save etcd and the cluster's keys to an archive.
    playbook: playbooks/backup.yml
    ask_inventory_on_launch: true
    natural_key: {type: job_template, name: Slipway backup, organization: *organization}
    related:
      credentials: [*credential]
      survey_spec:
        name: ""
        description: ""
        spec: [*backup_file, *passphrase, *deadline]

  - <<: *job
    name: Slipway restore
    description: Return the cluster to the state in an archive.
    playbook: playbooks/restore.yml
    ask_inventory_on_launch: true
    natural_key: {type: job_template, name: Slipway restore, organization: *organization}
    related:
      credentials: [*credential]
      survey_spec:
        name: ""
        description: ""
        spec: [*archive_to_restore, *passphrase_if_any, *confirm, *deadline]

  - <<: *job
    name: Slipway recover
    description: Rebuild etcd from the newest data that survives a lost quorum.
    playbook: playbooks/recover.yml
    ask_inventory_on_launch: true
    natural_key: {type: job_template, name: Slipway recover, organization: *organization}
    related:
      credentials: [*credential]
      survey_spec:
        name: ""
        description: ""
        spec:
          - variable: slipway_confirm
            question_name: Cluster name
            question_description: Type the cluster's name, and after commas each etcd member that does not answer.
            type: text
            required: true
          - *deadline

  - <<: *job
    name: Slipway rotate CA
    description: Replace the cluster's certificate authorities.
    playbook: playbooks/rotate_ca.yml
    ask_inventory_on_launch: true
    natural_key: {type: job_template, name: Slipway rotate CA, organization: *organization}
    related:
      credentials: [*credential]
      survey_spec:
        name: ""
        description: ""
        spec: [*confirm, *deadline]

  - <<: *job
    name: Slipway rotate keys
    description: Replace the keys that sign service-account tokens and encrypt Secrets.
    playbook: playbooks/rotate_keys.yml
    ask_inventory_on_launch: true
    natural_key: {type: job_template, name: Slipway rotate keys, organization: *organization}
    related:
      credentials: [*credential]
      survey_spec:
        name: ""
        description: ""
        spec: [*confirm, *deadline]

  - <<: *job
    name: Slipway adopt
    description: Take over a running cluster of kubeadm's or Kubespray's, or go back.
    playbook: playbooks/adopt.yml
    ask_inventory_on_launch: true
    ask_job_type_on_launch: true
    natural_key: {type: job_template, name: Slipway adopt, organization: *organization}
    related:
      credentials: [*credential]
      survey_spec:
        name: ""
        description: ""
        spec:
          - *confirm
          - variable: slipway_output_dir
            question_name: Folder
            question_description: Where the cluster's variables are written, on the jobs' volume, such as /srv/slipway/NAME.
            type: text
            required: true
          - variable: slipway_adopt_back
            question_name: Go back
            question_description: Type yes to put all hosts back as kubeadm had them.
            type: text
            required: false
          - *deadline

  - <<: *job
    name: Slipway kubeconfig
    description: Give a person or a job a short-lived kubeconfig, or take its role away.
    playbook: playbooks/kubeconfig.yml
    ask_inventory_on_launch: true
    natural_key: {type: job_template, name: Slipway kubeconfig, organization: *organization}
    related:
      credentials: [*credential]
      survey_spec:
        name: ""
        description: ""
        spec:
          - variable: slipway_user
            question_name: User
            question_description: The name of the person or the job.
            type: text
            required: true
          - variable: slipway_user_role
            question_name: Role
            question_description: Such as view, edit or admin. `none` takes the user's role away.
            type: text
            required: false
          - variable: slipway_user_namespace
            question_name: Namespace
            question_description: Where the role holds. `*`, or no answer, is the whole cluster.
            type: text
            required: false
          - variable: slipway_user_groups
            question_name: Groups
            question_description: For your own bindings, one on each line.
            type: textarea
            required: false
          - variable: slipway_user_life
            question_name: Life
            question_description: How long the file works, such as 30m or 7d. With no answer, 8h.
            type: text
            required: false
          - variable: slipway_output_dir
            question_name: Folder
            question_description: Where USER.conf is written, on the jobs' volume, such as /srv/slipway/NAME.
            type: text
            required: true
          - *deadline

  - <<: *job
    name: Slipway cleanup
    description: Take the cluster down and delete its data.
    playbook: playbooks/cleanup.yml
    ask_inventory_on_launch: true
    natural_key: {type: job_template, name: Slipway cleanup, organization: *organization}
    related:
      credentials: [*credential]
      survey_spec:
        name: ""
        description: ""
        spec: [*confirm, *deadline]

  - <<: *job
    name: Slipway fleet
    description: Reconcile every cluster of a fleet.
    playbook: playbooks/fleet.yml
    inventory: *fleet_inventory
    natural_key: &fleet {type: job_template, name: Slipway fleet, organization: *organization}
    related:
      credentials: [*credential]
      # Before the schedule: AWX takes a schedule's variables only if the survey asks for them.
      survey_spec:
        name: ""
        description: ""
        spec:
          - &fleet_folder
            variable: slipway_fleet_dir
            question_name: Fleet folder
            question_description: The folder with the fleet's clusters.
            type: text
            default: &fleet_dir /srv/slipway/fleet
            required: true
          - &fleet_status_folder
            variable: slipway_fleet_status_dir
            question_name: Status folder
            question_description: It must outlast the job, and so be on the volume that jobs mount.
            type: text
            default: &fleet_status_dir /srv/slipway/fleet-status
            required: true
          - &fleet_only
            variable: slipway_fleet_only
            question_name: Only these clusters
            question_description: Ids or label=value pairs, which are then run at once. Leave it empty for a usual pass.
            type: text
            required: false
          - &fleet_release
            variable: slipway_fleet_release
            question_name: Release a hotfix
            question_description: VERSION:ENVIRONMENT lets that version in there without its evidence. It is recorded.
            type: text
            required: false
          - variable: slipway_fleet_operation
            question_name: Operation
            question_description: backup, maintain, rotate_ca or rotate_keys, for the clusters named above, or `all`.
            type: text
            required: false
          - <<: *task_file
            question_description: For maintain. Its path in the project, or on the volume that jobs mount.
            required: false
          - <<: *passphrase
            question_description: For backup, where a cluster has none of its own.
            required: false
      schedules:
        - name: Hourly
          description: Enable it once a run by hand has succeeded.
          enabled: false
          rrule: DTSTART:20250101T000000Z RRULE:FREQ=HOURLY;INTERVAL=1
          unified_job_template: *fleet
          extra_data:
            slipway_fleet_dir: *fleet_dir
            slipway_fleet_status_dir: *fleet_status_dir
          natural_key: {type: schedule, name: Hourly, unified_job_template: *fleet}

  - <<: *job
    name: Slipway fleet preview
    description: Show what Slipway fleet would do, and fail if a record, an inventory or a channel is wrong.
    playbook: playbooks/fleet.yml
    inventory: *fleet_inventory
    job_type: check
    natural_key: {type: job_template, name: Slipway fleet preview, organization: *organization}
    related:
      credentials: [*credential]
      survey_spec:
        name: ""
        description: ""
        spec: [*fleet_folder, *fleet_status_folder, *fleet_only, *fleet_release]

workflow_job_templates:
  - name: Slipway plan and apply
    description: Show the plan, wait for approval, then make the cluster match the inventory.
    organization: *organization
    survey_enabled: true
    ask_inventory_on_launch: true
    natural_key: &workflow {type: workflow_job_template, name: Slipway plan and apply, organization: *organization}
    related:
      survey_spec:
        name: ""
        description: ""
        spec: [*batch_size, *deadline]
      # Last step first, so that each can refer to the next.
      workflow_nodes:
        - identifier: apply
          workflow_job_template: *workflow
          unified_job_template: *site
          natural_key: &apply {type: workflow_job_template_node, identifier: apply, workflow_job_template: *workflow}
        - identifier: approval
          workflow_job_template: *workflow
          natural_key: &approval
            type: workflow_job_template_node
            identifier: approval
            workflow_job_template: *workflow
          related:
            create_approval_template:
              name: Apply the plan?
              description: The plan is in the output of the job Slipway plan.
              timeout: 86400
            success_nodes: [*apply]
        - identifier: plan
          workflow_job_template: *workflow
          unified_job_template: *plan
          natural_key: {type: workflow_job_template_node, identifier: plan, workflow_job_template: *workflow}
          related:
            success_nodes: [*approval]
