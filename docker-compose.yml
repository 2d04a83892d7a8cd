# docker compose up --scale worker=N
# docker compose --profile deep up      also runs the method deep
# docker compose --profile s3 up        also runs an S3 server, for the blobs
# Settings come from a .env file beside this one: see docs/operations.md.
name: segfuse

x-segfuse: &segfuse
  build: .
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  env_file:
    - path: .env
      required: false
  depends_on:
    redis:
      condition: service_healthy

x-environment: &environment
  SEGFUSE_REDIS_URL: redis://redis:6379/0
  SEGFUSE_BLOB_URL: ${SEGFUSE_BLOB_URL:-file:///blobs}
  SEGFUSE_API_KEYS: ${SEGFUSE_API_KEYS:-}

services:
  redis:
    image: redis:7.4-alpine
    # A rewrite that was cut short leaves a file with jobs that may since have been deleted.
    entrypoint: [sh, -c, 'rm -f temp-rewriteaof-*; exec docker-entrypoint.sh "$$@"', sh]
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --save
      - ""
      - --maxmemory
      - ${SEGFUSE_REDIS_MEMORY:-2gb}
      - --maxmemory-policy
      - noeviction
    volumes: ["jobs:/data"]
    restart: unless-stopped
    stop_grace_period: 30s
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 2m

  api:
    <<: *segfuse
    command: [api, --host, 0.0.0.0, --port, "8000"]
    # Only this machine reaches the port. Set SEGFUSE_API_KEYS before you publish it further.
    ports: ["127.0.0.1:${SEGFUSE_PORT:-8000}:8000"]
    environment:
      <<: *environment
      SEGFUSE_ALLOW_ANONYMOUS: "true"
      SEGFUSE_ALLOWED_HOSTS: api,${SEGFUSE_ALLOWED_HOSTS:-}
      SEGFUSE_MODEL_DIR: /offered
    # /tmp is on disk, not in memory: large uploads and downloads wait there for slow clients.
    volumes: [/tmp, "blobs:/blobs", "${SEGFUSE_MODEL_DIR:-offered}:/offered:ro"]
    stop_grace_period: 10s
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/readyz", timeout=8)
      interval: 10s
      start_period: 30s

  worker: &worker
    <<: *segfuse
    command: [worker, --health-file, /tmp/health]
    environment: *environment
    volumes: [/tmp, "blobs:/blobs"] # a scene's outputs are written to /tmp first
    stop_grace_period: 30s # longer than SEGFUSE_STOP_GRACE
    healthcheck:
      test: [CMD-SHELL, "find /tmp/health -newermt '-30 seconds' | grep -q ."]
      interval: 10s
      start_period: 1m

  deep:
    <<: *worker
    profiles: [deep]
    build:
      context: .
      args:
        DEEP: "true"
        TORCH_INDEX: ${TORCH_INDEX:-}
    command: [worker, --queue, deep, --health-file, /tmp/health]
    environment:
      <<: *environment
      HF_HOME: /models
    volumes: [/tmp, "blobs:/blobs", "models:/models"]

  s3:
    image: minio/minio:RELEASE.2025-01-20T14-49-07Z
    profiles: [s3]
    entrypoint: [sh, -c, mkdir -p /data/segfuse && exec minio server --quiet /data]
    environment:
      MINIO_ROOT_USER: ${AWS_ACCESS_KEY_ID:-}
      MINIO_ROOT_PASSWORD: ${AWS_SECRET_ACCESS_KEY:-}
      MINIO_API_DELETE_CLEANUP_INTERVAL: 5s # until then, a deleted file is only moved aside
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    volumes: ["bucket:/data"]
    restart: unless-stopped

volumes:
  blobs:
  bucket:
  jobs:
  models:
  offered: # empty: it stands in for SEGFUSE_MODEL_DIR
