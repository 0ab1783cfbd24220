global: {scrape_interval: 15s, evaluation_interval: 15s}

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: taskpoold
    authorization: {credentials_file: /run/secrets/monitor_token}
    # Compose gives the name one address for each replica, so this serves one node or several.
    dns_sd_configs: [{names: [taskpoold], type: A, port: 8470}]
