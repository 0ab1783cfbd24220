pools:
  reports: {core_size: 2, queue_capacity: 100}

handlers:
  # The task's input, a list of numbers, is jq's stdin.
  total:
    command: [jq, add]
    pool: reports
    timeout: 10s
