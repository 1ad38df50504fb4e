# Put POSTGRES_PASSWORD, JEV_API_KEY and any other setting in .env beside this file, then: docker compose up -d
name: jevboard

x-jevboard: &jevboard
  build: .
  restart: unless-stopped
  init: true
  # Time for calls in flight to be answered and stored: JEVBOARD_TIMEOUT plus 30 seconds.
  stop_grace_period: 60s
  env_file:
    - path: .env
      required: false
  environment:
    JEVBOARD_DATABASE_URL: postgresql://jevboard@postgres/jevboard
    # Kept out of the URL, where it would need escaping.
    PGPASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}
    JEV_API_KEY: ${JEV_API_KEY:-}
    JEVBOARD_PORT: ${JEVBOARD_PORT:-8000}
  volumes:
    - data:/data
  depends_on:
    postgres:
      condition: service_healthy

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: jevboard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}
    command: ["postgres", "-c", "max_connections=200"]
    shm_size: 256mb
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image's first, temporary server answers on the socket.
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=jevboard"]
      interval: 5s
      timeout: 5s
      retries: 12

  # Its health check is the image's, on /readyz.
  web:
    <<: *jevboard
    command: ["jevboard", "serve", "--no-worker"]
    ports:
      - 127.0.0.1:${JEVBOARD_PORT:-8000}:${JEVBOARD_PORT:-8000}

  worker:
    <<: *jevboard
    command: ["jevboard", "worker"]
    healthcheck:
      test: ["CMD", "jevboard", "status"]
      interval: 60s
      timeout: 30s
      start_period: 60s

volumes:
  postgres:
  data:
