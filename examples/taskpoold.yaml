# What scripts/run serves. docs/configuration.md lists every setting.
pools:
  # Small on purpose, so that it is easy to fill: two threads, and room for two more tasks.
  files: {core_size: 1, max_size: 2, queue_capacity: 2, policy: abort}

handlers:
  # A client chooses a handler and gives it input, but never chooses what runs.
  checksum:
    command: [sha256sum, --, "{{input.file}}"]
    params: {file: "[A-Za-z0-9][A-Za-z0-9_.-]*"} # a file in this folder, and no other
    pool: files
    timeout: 1m

  # The request's body is its stdin, and GET /v1/tasks/ID/output is the compressed file.
  compress:
    command: [gzip, -9]
    pool: files
    timeout: 1m
