# From the folder that should receive the results:
#   HOST_USER=$(id -u):$(id -g) docker compose -f path/to/compose.yaml run --rm cpu run cdd
x-service: &service
  user: ${HOST_USER:?set HOST_USER to your user and group numbers, so that the results are yours}
  volumes: ["${PWD}:/results"]
  environment: [TERM, COLORTERM]
  init: true
  stdin_open: true
  tty: true

services:
  cpu:
    <<: *service
    image: surrogate:full-cpu
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: full-cpu
      args: [PIP_EXTRA_INDEX_URL]
  gpu:
    <<: *service
    image: surrogate:full-cuda
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: full-cuda
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}
