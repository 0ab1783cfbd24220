# One node on SQLite, and Prometheus with the alert rules:
#   export TASKPOOLD_TOKEN=$(openssl rand -hex 24) MONITOR_TOKEN=$(openssl rand -hex 24)
#   docker compose -f docker/compose.yaml up --build
name: taskpoold

services:
  taskpoold:
    build: {context: .., dockerfile: docker/Dockerfile}
    environment:
      TASKPOOLD_TOKEN: "${TASKPOOLD_TOKEN:?set it to the output of: openssl rand -hex 24}"
      MONITOR_TOKEN: "${MONITOR_TOKEN:?set it to the output of: openssl rand -hex 24}"
    ports: ["127.0.0.1:8470:8470"]
    volumes:
      - ./taskpoold.yaml:/etc/taskpoold/taskpoold.yaml:ro
      - store:/var/lib/taskpoold
    tmpfs: [/tmp]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 60s # more than shutdown_timeout and kill_grace together
    restart: unless-stopped

  prometheus:
    image: docker.io/prom/prometheus:v2.53.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - metrics:/prometheus
    secrets: [monitor_token]
    restart: unless-stopped

secrets:
  monitor_token: {environment: MONITOR_TOKEN}

volumes: {store: {}, metrics: {}}
