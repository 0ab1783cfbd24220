# What the Compose files serve. TASKPOOLD_TOKEN is the admin token.
log_format: json

tokens:
  - {name: prometheus, role: monitor, secret: "{{env.MONITOR_TOKEN}}"}

pools:
  files: {core_size: 2, queue_capacity: 500}

handlers:
  compress: {command: [gzip, -9], pool: files, timeout: 1m}
