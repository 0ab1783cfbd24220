# Every setting is described in /usr/share/doc/taskpoold/docs. After a change: systemctl reload taskpoold
# The admin token, and any variable that this file uses, are in /etc/taskpoold/environment.
listen: 127.0.0.1:8470
store: /var/lib/taskpoold/taskpoold.db

# The pool `default` and the handlers noop, echo and sleep always exist. Add your own:
#
# pools:
#   files: {core_size: 2, queue_capacity: 500}
# handlers:
#   compress: {command: [gzip, -9], pool: files, timeout: 1m}
