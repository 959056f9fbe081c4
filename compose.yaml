# A door, its MQTT bridge and the page on one computer. docs/reference/container.md says how to start them.

name: doorsight

x-common: &common
  image: localhost/doorsight
  # The door's events and a broker on this computer stay on loopback.
  network_mode: host
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  ulimits:
    core: 0 # A core dump would hold faces.
    nofile: 4096
    nproc: 4096

x-health: &health
  interval: 1m
  timeout: 30s
  retries: 2
  start_period: 2m

services:
  door:
    <<: *common
    build:
      context: .
      dockerfile: Containerfile
      args:
        BASE_IMAGE: ${BASE_IMAGE:-python:3.13-slim}
    command: [doorsight, run, /door/door.bundle, --config, /etc/doorsight.toml]
    restart: unless-stopped
    environment:
      XDG_CACHE_HOME: /door/cache
      OPENBLAS_NUM_THREADS: "1"
    volumes:
      - ./doorsight.toml:/etc/doorsight.toml:ro
      - door:/door
    # For a USB camera, with the number that `getent group video` prints:
    # devices: [/dev/video0]
    # group_add: ["44"]
    healthcheck:
      <<: *health
      test: doorsight doctor --config /etc/doorsight.toml --only door

  bridge:
    <<: *common
    command: [doorsight, mqtt, --config, /etc/doorsight.toml]
    restart: unless-stopped
    volumes:
      - ./doorsight.toml:/etc/doorsight.toml:ro
      - bridge:/bridge:ro
    healthcheck:
      <<: *health
      test: doorsight doctor --config /etc/doorsight.toml --only mqtt

  page:
    <<: *common
    command: [doorsight, review, --listen, ":8443"]
    restart: unless-stopped
    working_dir: /site
    environment:
      TZ: ${TZ:?Put the time zone into .env, as in TZ=Europe/Berlin}
    volumes:
      - site:/site
      - cache:/cache
    healthcheck:
      <<: *health
      test: page-answers 8443

  set-up:
    <<: *common
    profiles: [set-up]
    entrypoint: [set-up]
    working_dir: /site
    environment:
      TZ: ${TZ}
    volumes:
      - site:/site
      - cache:/cache
      - door:/door
      - bridge:/bridge

volumes:
  site: # members, photos, history and all keys
  door: # the door's keys, bundle and journal
  bridge: # the bridge's key
  cache: # models, and the features of faces
