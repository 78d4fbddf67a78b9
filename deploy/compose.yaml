# A Ray head, a worker, and MLflow on PostgreSQL. See docs/clusters.md.
name: raystab

x-image: &image
  image: raystab:cpu
  pull_policy: never  # the head builds it
  restart: unless-stopped

x-ray: &ray
  <<: *image
  shm_size: 2gb
  environment:
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it in deploy/.env}
    RAY_USAGE_STATS_ENABLED: "0"
    RAYSTAB_HOME: /results
    MLFLOW_TRACKING_URI: http://mlflow:5000
  volumes:
    - results:/results
    - ${DATA_DIR:-./data}:/data:ro

services:
  head:
    <<: *ray
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [ray, start, --head, --port=6379, --num-cpus=0, --dashboard-host=0.0.0.0,
              --disable-usage-stats, --block]
    ports: ["127.0.0.1:8265:8265"]

  worker:
    <<: *ray
    command: [ray, start, "--address=head:6379", --disable-usage-stats, --block]
    depends_on: [head]

  mlflow:
    <<: *image
    command: [mlflow, server, --host=0.0.0.0, --port=5000, --workers=1,
              --artifacts-destination=/artifacts, "--allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*"]
    environment:
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://postgres:${POSTGRES_PASSWORD}@postgres/postgres
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_MODEL_CATALOG_URI: ""
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["artifacts:/artifacts"]
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres], interval: 3s, retries: 20}

volumes: {results: {}, artifacts: {}, database: {}}
