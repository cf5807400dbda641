#!/usr/bin/env bash
# A real Airflow for the nightly DAG, on loopback only. `airflow standalone` would open its log servers to all.
set -euo pipefail
: "${RINGWATCH_CONFIG:?set it to the configuration file}"
root=$(cd "$(dirname "$0")/.." && pwd)
port=${AIRFLOW_PORT:-8080}

export RINGWATCH_CONFIG=$(realpath "$RINGWATCH_CONFIG")
export AIRFLOW_HOME=${AIRFLOW_HOME:-$root/build/airflow}
export AIRFLOW__API__BASE_URL=http://127.0.0.1:$port
export AIRFLOW__CORE__DAGS_FOLDER=$root/dags AIRFLOW__CORE__LOAD_EXAMPLES=False AIRFLOW__CORE__PARALLELISM=2
export SPARK_LOCAL_IP=127.0.0.1

airflow db migrate
airflow pools set ringwatch_gpu 2 "One training and one scoring task"

trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
airflow api-server --host 127.0.0.1 --port "$port" &
airflow dag-processor &
airflow scheduler --skip-serve-logs &
echo "Airflow: $AIRFLOW__API__BASE_URL, user admin; the password is in $AIRFLOW_HOME/simple_auth_manager_passwords.json.generated"
wait -n
