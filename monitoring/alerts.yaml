# Prometheus alert rules. They expect the scrape job to be named taskpoold.
# What the nodes of a cluster share (queues, dead letters, schedules) alerts once, not once a node.
groups:
  - name: taskpoold
    rules:
      - alert: TaskpooldDown
        expr: up{job="taskpoold"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. Check the daemon and the monitor token."

      - alert: TaskpooldPoolSaturated
        # The second half is for a pool with no queue.
        expr: >-
          max by (job, name) (
            executor_queued_tasks / (executor_queued_tasks + executor_queue_remaining_tasks) >= 0.8
            or (executor_active_threads >= executor_pool_max_threads and executor_queue_remaining_tasks == 0))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Pool {{ $labels.name }} is full, or nearly. Give it more threads."

      - alert: TaskpooldTasksRejected
        expr: >-
          sum by (job, name) (rate(executor_rejected_tasks_total[5m]) + rate(executor_discarded_tasks_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Pool {{ $labels.name }} keeps refusing or discarding tasks."

      - alert: TaskpooldQueueOld
        expr: max by (job, name) (executor_queue_oldest_seconds > 600 and executor_pool_paused == 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The next task of pool {{ $labels.name }} has waited {{ $value | humanizeDuration }}."

      - alert: TaskpooldDeadLetters
        # A task that has been retried or cancelled since is no longer a dead letter.
        expr: >-
          sum by (job, name) (increase(executor_failed_tasks_total[1h])) > 0
          and max by (job, name) (executor_dead_letters) > 0
        labels: {severity: warning}
        annotations:
          summary: "Tasks of pool {{ $labels.name }} have failed for good in the last hour."

      - alert: TaskpooldScheduleFailing
        expr: >-
          max by (job, name) (taskpoold_schedule_due_since_success) >= 2
          and time() - max by (job, name) (taskpoold_schedule_last_success_timestamp_seconds) > 1800
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Schedule {{ $labels.name }} has come due {{ $value }} times since it last succeeded."

      - alert: TaskpooldStoreUnwritable
        expr: taskpoold_store_writable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write to its store, so it accepts and starts nothing."

      - alert: TaskpooldStoreFailing
        expr: increase(taskpoold_store_failures_total[15m]) >= 3 and taskpoold_store_writable == 1
        labels: {severity: warning}
        annotations:
          summary: "Commits on {{ $labels.instance }} have failed repeatedly. Its log says why."

      - alert: TaskpooldStoreSlow
        expr: rate(taskpoold_store_commit_seconds_total[5m]) / rate(taskpoold_store_commits_total[5m]) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Commits on {{ $labels.instance }} take {{ $value | humanizeDuration }}; each submission waits for one."

      - alert: TaskpooldDescriptorsLow
        expr: process_open_fds{job="taskpoold"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its descriptors."
