extends: [recommended-strict]
telemetry: 'off'
rules:
  no-server-example.com: 'off' # the daemon really does listen on loopback by default
