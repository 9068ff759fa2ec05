# PostgreSQL, a Prefect server, and siftcast serving an example job. See docs/operations.md.
# Put POSTGRES_PASSWORD and SIFTCAST_PASSWORD in .env beside this file, then: docker compose up --detach --build
name: siftcast

# Prefect runs from siftcast's image, so the server and its client are the same release.
x-service: &service
  build:
    context: .
    dockerfile: deployments/Dockerfile
  init: true
  restart: unless-stopped

x-health: &health
  interval: 10s
  timeout: 10s
  retries: 5
  start_period: 2m

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: siftcast
      POSTGRES_DB: siftcast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose one, and put it in .env}
      POSTGRES_INITDB_ARGS: --auth=scram-sha-256
    configs:
      - source: prefect-database
        target: /docker-entrypoint-initdb.d/prefect.sql
    ports:
      - 127.0.0.1:5432:5432
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *health
      # Over TCP, because the image's first start answers on its socket before it is ready.
      test: [CMD, pg_isready, --quiet, --host=127.0.0.1, --port=5432, --username=siftcast]

  prefect:
    <<: *service
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?}  # apart from the URL, where it would need escaping
      PREFECT_HOME: /var/lib/siftcast/prefect
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://siftcast@postgres:5432/prefect
      PREFECT_SERVER_API_AUTH_STRING: admin:${SIFTCAST_PASSWORD:?choose one, and put it in .env}
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: ""
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
      PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED: events,flow_runs
      PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD: "604800"  # seconds in 7 days
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /var/lib/siftcast/prefect/ui
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      DO_NOT_TRACK: "1"
    ports:
      - 127.0.0.1:4200:4200
    volumes:
      - prefect:/var/lib/siftcast
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:4200/api/health')"]

  siftcast:
    <<: *service
    command: [siftcast, serve, /jobs/road_casualties.yaml, --host, 0.0.0.0, --port, "8050"]
    environment:
      DATA_FOLDER: /data
      PGPASSWORD: ${POSTGRES_PASSWORD:?}
      SIFTCAST_HOME: /var/lib/siftcast
      SIFTCAST_DATABASE_URL: postgresql://siftcast@postgres:5432/siftcast
      SIFTCAST_DASHBOARD_PASSWORD: ${SIFTCAST_PASSWORD:?}
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: admin:${SIFTCAST_PASSWORD:?}
      PREFECT_UI_URL: http://127.0.0.1:4200
    ports:
      - 127.0.0.1:8050:8050
    volumes:
      - ./deployments:/jobs:ro
      - ./src/siftcast/cli/demo_files:/data:ro
      - siftcast:/var/lib/siftcast
    depends_on:
      postgres: {condition: service_healthy}
      prefect: {condition: service_healthy}
    stop_grace_period: 1m
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8050/health')"]

configs:
  prefect-database:
    content: create database prefect;

volumes:
  postgres:
  prefect:
  siftcast:
