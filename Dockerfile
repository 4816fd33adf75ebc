# Two images: `server` (the default) and `worker`.

FROM python:3.12-slim AS base
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 pacewatch \
    && install --directory --owner pacewatch --mode 700 /var/lib/pacewatch
ENV PACEWATCH_HOME=/var/lib/pacewatch PYTHONUNBUFFERED=1
COPY . /src
ENTRYPOINT ["pacewatch"]

FROM base AS worker
# Triton and torch.compile build C code when a server starts.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends build-essential \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir --constraint /src/constraints.txt /src/light
# On one volume with the installations, so that uv can link files and need not copy them.
ENV XDG_CACHE_HOME=/var/lib/pacewatch/cache
USER pacewatch

FROM base AS server
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src
USER pacewatch
CMD ["serve", "web", "--bind", "0.0.0.0:8000"]
