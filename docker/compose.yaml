# See docs/operations.md. Every secret comes from the environment, and every port is on loopback.
name: ringwatch

x-ringwatch: &ringwatch
  image: ringwatch
  pull_policy: never  # `setup` builds it.
  init: true
  restart: unless-stopped
  volumes:
    - ${RINGWATCH_DATA:?the folder with config.yaml, the input and the workspace}:/data
    - airflow:/home/ringwatch/airflow
  environment: &shared
    RINGWATCH_CONFIG: /data/config.yaml
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_REGION:
    AWS_DEFAULT_REGION:
    AWS_ENDPOINT_URL:

x-airflow: &airflow
  <<: *ringwatch
  depends_on:
    setup: {condition: service_completed_successfully}
  environment:
    <<: *shared
    AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_JWT_SECRET:?a long random secret}
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api:8080/execution/
    AIRFLOW__CORE__EXECUTOR: CeleryExecutor
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:${POSTGRES_PASSWORD:?a random password}@postgres/airflow
    AIRFLOW__CELERY__RESULT_BACKEND: db+postgresql+psycopg2://airflow:${POSTGRES_PASSWORD}@postgres/airflow
    AIRFLOW__CELERY__BROKER_URL: sqla+postgresql+psycopg2://airflow:${POSTGRES_PASSWORD}@postgres/airflow

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment: {POSTGRES_USER: airflow, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD}"}
    # Without -h it would ask the temporary server of a first start, which takes no connections by TCP.
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, airflow], interval: 5s}
    volumes: [postgres:/var/lib/postgresql/data]

  setup:
    <<: *airflow
    build: {context: .., dockerfile: docker/Dockerfile}
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
    command: [sh, -c, airflow db migrate && airflow pools set ringwatch_gpu 2 "One training and one scoring task"]

  api:
    <<: *airflow
    command: airflow api-server
    ports: ["127.0.0.1:8080:8080"]

  dag-processor:
    <<: *airflow
    command: airflow dag-processor

  scheduler:
    <<: *airflow
    command: airflow scheduler --skip-serve-logs

  worker:
    <<: *airflow
    # With the GPU worker, set WORKER_QUEUES=default.
    command: airflow celery worker --skip-serve-logs --concurrency 2 --queues ${WORKER_QUEUES:-default,ringwatch_gpu}

  gpu-worker:
    <<: *airflow
    profiles: [gpu]
    command: airflow celery worker --skip-serve-logs --concurrency 2 --queues ringwatch_gpu
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  spark-master:
    <<: *ringwatch
    command: env SPARK_MASTER_OPTS=-Dspark.master.rest.enabled=false spark-class org.apache.spark.deploy.master.Master --host spark-master --webui-port 8081
    ports: ["127.0.0.1:8081:8081"]

  spark-worker:
    <<: *ringwatch
    depends_on: [spark-master]
    command: spark-class org.apache.spark.deploy.worker.Worker -d /tmp/spark spark://spark-master:7077
    deploy: {replicas: 2}

volumes: {airflow: {}, postgres: {}}
