# `promtool test rules`. Each alert fires for the series that deserves it, and for none of its neighbours.
rule_files: [../../monitoring/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a node is down
    interval: 1m
    input_series:
      - {series: 'up{job="taskpoold", instance="down"}', values: 1 0x9}
      - {series: 'up{job="taskpoold", instance="restarted"}', values: 1 1 1 0 1x6}
      - {series: 'up{job="other", instance="other"}', values: 0x10}
    alert_rule_test:
      - {alertname: TaskpooldDown, eval_time: 2m}
      - alertname: TaskpooldDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: taskpoold, instance: down}
            exp_annotations: {summary: down cannot be scraped. Check the daemon and the monitor token.}

  - name: a pool is saturated
    interval: 1m
    input_series:
      - {series: 'executor_queued_tasks{name="full", instance="a"}', values: 80x10}
      - {series: 'executor_queue_remaining_tasks{name="full", instance="a"}', values: 20x10}
      - {series: 'executor_queued_tasks{name="full", instance="b"}', values: 80x10}
      - {series: 'executor_queue_remaining_tasks{name="full", instance="b"}', values: 20x10}
      - {series: 'executor_queued_tasks{name="busy"}', values: 79x10}
      - {series: 'executor_queue_remaining_tasks{name="busy"}', values: 21x10}
      - {series: 'executor_active_threads{name="busy"}', values: 4x10}
      - {series: 'executor_pool_max_threads{name="busy"}', values: 4x10}
      - {series: 'executor_queued_tasks{name="handoff"}', values: 0x10}
      - {series: 'executor_queue_remaining_tasks{name="handoff"}', values: 0x10}
      - {series: 'executor_active_threads{name="handoff"}', values: 4x10}
      - {series: 'executor_pool_max_threads{name="handoff"}', values: 4x10}
      - {series: 'executor_queued_tasks{name="roomy"}', values: 0x10}
      - {series: 'executor_queue_remaining_tasks{name="roomy"}', values: 0x10}
      - {series: 'executor_active_threads{name="roomy"}', values: 3x10}
      - {series: 'executor_pool_max_threads{name="roomy"}', values: 4x10}
    alert_rule_test:
      - {alertname: TaskpooldPoolSaturated, eval_time: 9m}
      - alertname: TaskpooldPoolSaturated
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, name: full}
            exp_annotations: {summary: "Pool full is full, or nearly. Give it more threads."}
          - exp_labels: {severity: warning, name: handoff}
            exp_annotations: {summary: "Pool handoff is full, or nearly. Give it more threads."}

  - name: tasks keep being turned away
    interval: 1m
    input_series:
      - {series: 'executor_rejected_tasks_total{name="aborts"}', values: 0+5x15}
      - {series: 'executor_discarded_tasks_total{name="aborts"}', values: 0x15}
      - {series: 'executor_rejected_tasks_total{name="discards"}', values: 0x15}
      - {series: 'executor_discarded_tasks_total{name="discards"}', values: 0+1x15}
      - {series: 'executor_rejected_tasks_total{name="burst"}', values: 0x8 900x6}
      - {series: 'executor_discarded_tasks_total{name="burst"}', values: 0x15}
    alert_rule_test:
      - alertname: TaskpooldTasksRejected
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, name: aborts}
            exp_annotations: {summary: Pool aborts keeps refusing or discarding tasks.}
          - exp_labels: {severity: warning, name: discards}
            exp_annotations: {summary: Pool discards keeps refusing or discarding tasks.}

  - name: a queue is old
    interval: 1m
    input_series:
      - {series: 'executor_queue_oldest_seconds{name="stuck"}', values: 0+60x20}
      - {series: 'executor_pool_paused{name="stuck"}', values: 0x20}
      - {series: 'executor_queue_oldest_seconds{name="paused"}', values: 0+60x20}
      - {series: 'executor_pool_paused{name="paused"}', values: 1x20}
    alert_rule_test:
      - {alertname: TaskpooldQueueOld, eval_time: 15m}
      - alertname: TaskpooldQueueOld
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, name: stuck}
            exp_annotations: {summary: The next task of pool stuck has waited 16m 0s.}

  - name: there are new dead letters
    interval: 1m
    input_series:
      - {series: 'executor_failed_tasks_total{name="new"}', values: 0x4 1x70}
      - {series: 'executor_dead_letters{name="new"}', values: 0x4 1x70}
      - {series: 'executor_failed_tasks_total{name="retried"}', values: 0x4 1x70}
      - {series: 'executor_dead_letters{name="retried"}', values: 0x4 1 0x69}
      - {series: 'executor_failed_tasks_total{name="restarted"}', values: 7x4 0x70}
      - {series: 'executor_dead_letters{name="restarted"}', values: 7x75}
    alert_rule_test:
      - alertname: TaskpooldDeadLetters
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, name: new}
            exp_annotations: {summary: Tasks of pool new have failed for good in the last hour.}
      - {alertname: TaskpooldDeadLetters, eval_time: 70m}

  - name: a schedule has stopped succeeding
    interval: 1m
    input_series:
      - {series: 'taskpoold_schedule_due_since_success{name="failing"}', values: 0+1x50}
      - {series: 'taskpoold_schedule_last_success_timestamp_seconds{name="failing"}', values: 0x50}
      - {series: 'taskpoold_schedule_due_since_success{name="long_run"}', values: 1x50}
      - {series: 'taskpoold_schedule_last_success_timestamp_seconds{name="long_run"}', values: 0x50}
      - {series: 'taskpoold_schedule_due_since_success{name="skipping"}', values: 3x50}
      - {series: 'taskpoold_schedule_last_success_timestamp_seconds{name="skipping"}', values: 0+60x50}
    alert_rule_test:
      - {alertname: TaskpooldScheduleFailing, eval_time: 45m}
      - alertname: TaskpooldScheduleFailing
        eval_time: 46m
        exp_alerts:
          - exp_labels: {severity: warning, name: failing}
            exp_annotations: {summary: Schedule failing has come due 46 times since it last succeeded.}

  - name: the store is in trouble
    interval: 1m
    input_series:
      - {series: 'taskpoold_store_writable{instance="full"}', values: 1 0x14}
      - {series: 'taskpoold_store_failures_total{instance="full"}', values: 0+10x15}
      - {series: 'taskpoold_store_writable{instance="flaky"}', values: 1x15}
      - {series: 'taskpoold_store_failures_total{instance="flaky"}', values: 0+1x15}
      - {series: 'taskpoold_store_writable{instance="blip"}', values: 1x14 0}
      - {series: 'taskpoold_store_failures_total{instance="blip"}', values: 0x14 1}
      - {series: 'taskpoold_store_commits_total{instance="slow"}', values: 0+100x15}
      - {series: 'taskpoold_store_commit_seconds_total{instance="slow"}', values: 0+50x15}
      - {series: 'taskpoold_store_commits_total{instance="busy"}', values: 0+50000x15}
      - {series: 'taskpoold_store_commit_seconds_total{instance="busy"}', values: 0+50x15}
      - {series: 'taskpoold_store_commits_total{instance="idle"}', values: 5x15}
      - {series: 'taskpoold_store_commit_seconds_total{instance="idle"}', values: 5x15}
    alert_rule_test:
      - alertname: TaskpooldStoreUnwritable
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, instance: full}
            exp_annotations: {summary: "full cannot write to its store, so it accepts and starts nothing."}
      - alertname: TaskpooldStoreFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: flaky}
            exp_annotations: {summary: Commits on flaky have failed repeatedly. Its log says why.}
      - alertname: TaskpooldStoreSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: slow}
            exp_annotations: {summary: Commits on slow take 500ms; each submission waits for one.}

  - name: descriptors run low
    interval: 1m
    input_series:
      - {series: 'process_open_fds{job="taskpoold", instance="tight"}', values: 900x5}
      - {series: 'process_max_fds{job="taskpoold", instance="tight"}', values: 1000x5}
      - {series: 'process_open_fds{job="taskpoold", instance="fine"}', values: 700x5}
      - {series: 'process_max_fds{job="taskpoold", instance="fine"}', values: 1000x5}
      - {series: 'process_open_fds{job="other", instance="other"}', values: 900x5}
      - {series: 'process_max_fds{job="other", instance="other"}', values: 1000x5}
    alert_rule_test:
      - alertname: TaskpooldDescriptorsLow
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: taskpoold, instance: tight}
            exp_annotations: {summary: tight uses 90% of its descriptors.}
