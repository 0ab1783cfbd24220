# Three nodes on one PostgreSQL, on ports 8470 to 8472, and Prometheus. Needs Compose 2.24.4 or later.
#   export TASKPOOLD_TOKEN=$(openssl rand -hex 24) MONITOR_TOKEN=$(openssl rand -hex 24)
#   export POSTGRES_PASSWORD=$(openssl rand -hex 24)
#   docker compose -f docker/compose.cluster.yaml up --build
name: taskpoold-cluster

services:
  taskpoold:
    extends: {file: compose.yaml, service: taskpoold}
    deploy: {replicas: 3}
    environment:
      TASKPOOLD_STORE: postgres://taskpoold@postgres/taskpoold
      PGPASSWORD: "${POSTGRES_PASSWORD:?set it to the output of: openssl rand -hex 24}"
    ports: !override ["127.0.0.1:8470-8472:8470"]
    volumes: !override ["./taskpoold.yaml:/etc/taskpoold/taskpoold.yaml:ro"]
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: docker.io/library/postgres:15
    environment:
      POSTGRES_USER: taskpoold
      POSTGRES_PASSWORD: "${POSTGRES_PASSWORD}"
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which stays shut while the image sets up a new database.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=taskpoold]
      interval: 2s
      retries: 30
    restart: unless-stopped

  prometheus:
    extends: {file: compose.yaml, service: prometheus}

secrets:
  monitor_token: {environment: MONITOR_TOKEN}

volumes: {database: {}, metrics: {}}
