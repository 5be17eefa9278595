name: firth

x-storage: &storage # forwarded if set
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  AWS_DEFAULT_REGION:
  AWS_ENDPOINT_URL:
  AWS_EC2_METADATA_DISABLED:

x-trainer: &trainer
  init: true
  environment: *storage
  volumes:
    - store:/store
    - ${FIRTH_CORPUS:-./corpus}:/corpus:ro

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging: { driver: local } # rotates its files, unlike the default

x-settings: &settings # forwarded if set; see docs/operations.md
  FIRTH_API_KEY:
  FIRTH_API_KEYS:
  FIRTH_CACHE_SECONDS:
  FIRTH_CORS_ORIGINS:
  FIRTH_LOG_LEVEL:
  FIRTH_MAX_OPEN_MODELS:
  FIRTH_MAX_OPEN_SIZE:
  FIRTH_MAX_REQUESTS:
  FIRTH_MAX_WAIT_SECONDS:
  FIRTH_RATE_LIMIT:
  FIRTH_REQUIRED_MODELS:
  FIRTH_TRUSTED_PROXIES:
  FIRTH_WORKERS:

x-server: &server
  <<: *confined
  build: { context: ., target: serve }
  environment:
    <<: *settings
    FIRTH_ALLOWED_HOSTS: api,${FIRTH_ALLOWED_HOSTS:-} # its name inside the compose network
  volumes:
    - store:/store:ro
  tmpfs: [/tmp] # Workers share their metrics and rate limits through files here.
  healthcheck: # The image defines the command, which requests /readyz.
    interval: 5s
    retries: 5
  stop_grace_period: 30s

x-replica: &replica
  <<: *server
  profiles: [replicas]
  environment:
    <<: *settings
    FIRTH_ALLOWED_HOSTS: proxy,replica-1,replica-2,replica-3,${FIRTH_ALLOWED_HOSTS:-}
    FIRTH_TRUSTED_PROXIES: "*" # Only the proxy is published.
    FIRTH_DRAIN_SECONDS: "3" # time for the proxy's health check to see /readyz fail

services:
  # Trains the demo models if they are not in the volume, and exits.
  demo:
    build: { context: ., target: trainer }
    command: [demo, --no-serve]
    init: true
    volumes:
      - store:/store

  api:
    <<: *server
    depends_on:
      demo: { condition: service_completed_successfully }
    ports:
      - 127.0.0.1:${FIRTH_PORT:-8000}:8000

  # docker compose --profile replicas up proxy
  proxy:
    <<: *confined
    profiles: [replicas]
    image: caddy:2.11-alpine
    user: "10001"
    cap_add: [NET_BIND_SERVICE] # The caddy binary has this file capability, and does not start without it.
    depends_on: [replica-1, replica-2, replica-3]
    ports:
      - 127.0.0.1:${FIRTH_PROXY_PORT:-8080}:8000
    volumes:
      - ./deploy/Caddyfile:/etc/caddy/Caddyfile:ro
    tmpfs: [/config, /data]
    stop_grace_period: 30s

  replica-1: *replica
  replica-2: *replica
  replica-3: *replica

  # FIRTH_REMOTE=s3://bucket/firth docker compose --profile follow up follower
  follower:
    <<: *confined
    profiles: [follow]
    build: { context: ., target: serve }
    command: [pull, "${FIRTH_REMOTE:-}", --follow]
    environment: *storage
    volumes:
      - store:/store
    healthcheck: { disable: true }

  # docker compose run --rm trainer train /corpus --name mine
  trainer:
    <<: *trainer
    profiles: [train]
    build: { context: ., target: trainer }

  # docker compose run --rm trainer-gpu train /corpus --name mine --device cuda
  trainer-gpu:
    <<: *trainer
    profiles: [gpu]
    build: { context: ., target: trainer-gpu }
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

volumes:
  store:
