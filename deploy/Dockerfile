# CPU:   docker build -f deploy/Dockerfile -t raystab:cpu .
# CUDA:  docker build -f deploy/Dockerfile -t raystab:cuda --build-arg TORCH=cu130 .
# torch's CUDA wheels bring their own libraries, so one base serves both.
FROM python:3.11-slim
ARG TORCH=cpu

# KubeRay's health probes call wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/raystab
COPY constraints.txt .
RUN pip install --no-cache-dir -c constraints.txt --index-url https://download.pytorch.org/whl/${TORCH} torch
COPY pyproject.toml README.md ./
COPY raystab raystab
COPY jobs jobs
RUN pip install --no-cache-dir -c constraints.txt ".[formats]" psycopg2-binary && rm -r raystab build

# Without ray_bootstrap_config.yaml, Ray asks cloud metadata services where it runs.
RUN useradd --create-home --uid 1000 raystab \
    && install -d -o raystab /results /artifacts \
    && echo '{}' > /home/raystab/ray_bootstrap_config.yaml
USER 1000
ENV RAY_USAGE_STATS_ENABLED=0 MLFLOW_DISABLE_TELEMETRY=true \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
