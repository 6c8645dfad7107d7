# Targets: runtime-cpu, runtime-cuda (`surrogate rollout` only), full-cpu, full-cuda. See docs/docker.md.
ARG BASE=docker.io/library/python:3.11-slim-bookworm

FROM ${BASE} AS base
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python3 -m venv /opt/venv \
    && useradd --uid 1000 surrogate \
    && install --directory --owner surrogate /results
# `docker run --user` may name a user that the image does not know; libraries still want a name and a home.
ENV HOME=/tmp USER=surrogate
WORKDIR /results
ENTRYPOINT ["surrogate"]
CMD ["--help"]

FROM base AS wheel
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheel /source && cp /source/docker/*.txt /wheel

FROM base AS runtime-cpu
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    pip install --no-deps --requirement /wheel/runtime-cpu.txt /wheel/*.whl
USER 1000

FROM base AS runtime-cuda
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    pip install --requirement /wheel/runtime-cuda.txt \
    && pip install --no-deps /wheel/*.whl
ENV SURROGATE_DEVICE=cuda NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000

FROM base AS full-cpu
# Where pip finds a CPU-only torch; without either, it takes the CUDA build, which also runs on a CPU.
ARG PIP_EXTRA_INDEX_URL
ARG PIP_FIND_LINKS
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    pip install --constraint /wheel/constraints.txt "$(echo /wheel/*.whl)"
USER 1000

FROM base AS full-cuda
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    pip install --constraint /wheel/constraints.txt "$(echo /wheel/*.whl)[cuda]"
ENV SURROGATE_DEVICE=cuda NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000
