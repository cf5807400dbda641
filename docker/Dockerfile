# One image for Airflow, the Spark master and workers, and the GPU worker. Build it from the repository's root.
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends default-jre-headless gcc libc6-dev libgomp1 procps \
    && rm -rf /var/lib/apt/lists/*

COPY . /tmp/ringwatch
RUN pip install --no-cache-dir --constraint /tmp/ringwatch/constraints.txt '/tmp/ringwatch[airflow]' \
        'apache-airflow[celery,postgres]' \
    && rm -rf /tmp/ringwatch

RUN useradd --create-home ringwatch && install -d -o ringwatch /home/ringwatch/airflow
USER ringwatch
WORKDIR /home/ringwatch
ENV AIRFLOW__CORE__DAGS_FOLDER=/usr/local/share/ringwatch/dags \
    AIRFLOW__CORE__LOAD_EXAMPLES=False \
    NUMBA_CACHE_DIR=/home/ringwatch/.cache/numba

COPY docker/fetch_jars.py .
RUN python fetch_jars.py
