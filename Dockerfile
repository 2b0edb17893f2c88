# docker build --target cpu -t puna .
# docker build --target gpu -t puna:gpu .
# Both stand in for llama-server's images. See docs/installing.md.
ARG CUDA_VERSION=12.8.1

FROM nvidia/cuda:${CUDA_VERSION}-devel-ubuntu24.04 AS build-gpu
ARG CUDA_ARCHITECTURES=all
COPY . /source
RUN /source/dev package "-DPUNA_CUDA_ARCHITECTURES=${CUDA_ARCHITECTURES}"

# puna needs only the driver, so the image has none of CUDA's libraries.
FROM nvidia/cuda:${CUDA_VERSION}-base-ubuntu24.04 AS gpu
RUN --mount=from=build-gpu,source=/source/build/packages,target=/packages \
    apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends /packages/*.deb curl ffmpeg \
    && rm -rf /var/lib/apt/lists/* \
    && mkdir /app && ln -s /usr/lib/puna/bin/* /app
ENV PATH=/usr/lib/puna/bin:$PATH LLAMA_ARG_HOST=0.0.0.0
WORKDIR /app
EXPOSE 8080
HEALTHCHECK --start-period=10m CMD curl -fsS --noproxy localhost "http://localhost:${LLAMA_ARG_PORT:-8080}/health"
ENTRYPOINT ["/app/llama-server"]

FROM debian:bookworm-slim AS build-cpu
COPY . /source
RUN /source/dev package

# The last target is the default.
FROM debian:bookworm-slim AS cpu
RUN --mount=from=build-cpu,source=/source/build/packages,target=/packages \
    apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends /packages/*.deb curl ffmpeg \
    && rm -rf /var/lib/apt/lists/* \
    && mkdir /app && ln -s /usr/lib/puna/bin/* /app
ENV PATH=/usr/lib/puna/bin:$PATH LLAMA_ARG_HOST=0.0.0.0
WORKDIR /app
EXPOSE 8080
HEALTHCHECK --start-period=10m CMD curl -fsS --noproxy localhost "http://localhost:${LLAMA_ARG_PORT:-8080}/health"
ENTRYPOINT ["/app/llama-server"]
