# docs/deployment.md has the steps. Secrets come from .env, and none has a default.

name: pacewatch

x-server: &server
  build: {context: ., target: server}
  init: true
  restart: unless-stopped
  environment:
    DATABASE_URL: postgres://pacewatch:${POSTGRES_PASSWORD:?set it in .env}@postgres/pacewatch
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis/0
    PACEWATCH_PUBLIC_URL: ${PACEWATCH_PUBLIC_URL:-http://127.0.0.1:8000}
    PACEWATCH_ALLOWED_HOSTS: web
  volumes: [server:/var/lib/pacewatch]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  web:
    <<: *server
    command: [serve, web, --bind, "0.0.0.0:8000"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      start_period: 60s

  scheduler:
    <<: *server
    command: [serve, scheduler]

  tasks:
    <<: *server
    command: [serve, tasks]

  postgres:
    image: postgres:17
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: pacewatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, pacewatch]
      interval: 5s

  # It holds only wake-ups, so it needs no volume.
  redis:
    image: redis:7
    user: redis
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s

  worker:
    profiles: [gpu]
    build: {context: ., target: worker}
    init: true
    restart: unless-stopped
    stop_grace_period: 30s
    command: [worker, --hardware, "${PACEWATCH_HARDWARE:-gpu}"]
    environment:
      PACEWATCH_URL: http://web:8000
      PACEWATCH_TOKEN: ${PACEWATCH_WORKER_TOKEN:-}
      # A container's own name changes whenever it is made anew, which would look like a new host.
      PACEWATCH_HOST: ${PACEWATCH_HOST:-compose}
      REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis/0
    volumes: [worker:/var/lib/pacewatch]
    shm_size: 16gb
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]
    depends_on:
      web: {condition: service_healthy}

volumes:
  server:
  postgres:
  worker:
