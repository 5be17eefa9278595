# Targets: serve (the default; no torch or numba), trainer (CPU) and trainer-gpu (CUDA).

FROM python:3.12-slim AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/firth/bin:$PATH
RUN python -m venv /opt/firth
WORKDIR /src
COPY requirements.lock .

FROM build AS build-serve
COPY . .
RUN pip install --constraint requirements.lock ".[elmo,s3]"

# torch has its own layer, so that a source change does not download it again.
FROM build AS build-trainer
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
# hadolint ignore=DL3013
RUN pip install --constraint requirements.lock --no-deps --index-url "$TORCH_INDEX" torch
COPY . .
RUN pip install --constraint requirements.lock ".[all]"

FROM build AS build-trainer-gpu
# hadolint ignore=DL3013
RUN pip install --constraint requirements.lock torch
COPY . .
RUN pip install --constraint requirements.lock ".[all]"

FROM python:3.12-slim AS runtime
# A new volume inherits the ownership of /store.
RUN useradd --uid 10001 --create-home firth && install --directory --owner firth --group firth /store
ENV PATH=/opt/firth/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    FIRTH_STORE=/store \
    ORT_DISABLE_TELEMETRY=1 \
    NUMBA_CACHE_DIR=/tmp/numba \
    TRITON_HOME=/tmp
WORKDIR /home/firth
ENTRYPOINT ["firth"]

FROM runtime AS trainer
COPY --from=build-trainer /opt/firth /opt/firth
USER 10001
CMD ["train", "--help"]

FROM runtime AS trainer-gpu
# Triton builds its kernel launcher with a C compiler.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev && rm -rf /var/lib/apt/lists/*
COPY --from=build-trainer-gpu /opt/firth /opt/firth
USER 10001
CMD ["train", "--help"]

FROM runtime AS serve
COPY --from=build-serve /opt/firth /opt/firth
USER 10001
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s \
    CMD ["python", "-c", "import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
CMD ["serve", "--host", "0.0.0.0"]
