ARG BASE=python:3.11-slim-bookworm

# hadolint ignore=DL3006
FROM ${BASE} AS base
ENV PATH=/opt/segfuse/bin:${PATH} NUMBA_CPU_FEATURES=""
# rasterio's wheel needs the system's Expat, which Python's slim images leave out.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 \
    && rm -rf /var/lib/apt/lists/*

FROM base AS build
# Kernels are compiled for a stated CPU, not for the one that happens to build. x86-64-v3 means
# AVX2; for older machines pass X86_CPU=generic. Other architectures always get `generic`.
ARG X86_CPU=x86-64-v3
# DEEP=true adds that extra. TORCH_INDEX names the package index with the build of PyTorch to use.
ARG DEEP=false
ARG TORCH_INDEX=""
WORKDIR /source
COPY . .
RUN python -m venv /opt/segfuse \
    && if [ "${DEEP}" = true ]; then package=".[deep,geo]"; else package=".[geo]"; fi \
    && if [ "${DEEP}" = true ] && [ -n "${TORCH_INDEX}" ]; then \
        pip install --no-cache-dir --constraint constraints.txt --no-deps \
            --index-url "${TORCH_INDEX}" torch; \
    fi \
    && pip install --no-cache-dir --constraint constraints.txt "${package}" \
    && python -P -c "import pyogrio, rasterio, shapely" \
    && if [ "$(uname -m)" = x86_64 ]; then cpu=${X86_CPU}; else cpu=generic; fi \
    && NUMBA_CPU_NAME=${cpu} NUMBA_CACHE_DIR=/opt/kernels \
        python -P -c "from segfuse_worker.runners import warm_up; warm_up()" \
    && echo "${cpu}" >/opt/kernels/cpu \
    && chmod -R a+rX /opt/kernels

FROM base
COPY --from=build /opt/segfuse /opt/segfuse
COPY --from=build /opt/kernels /opt/kernels
COPY scripts/entrypoint.sh /opt/entrypoint.sh
# A new volume takes its owner from the folder that it covers.
RUN install --directory --owner 10001 --group 10001 /blobs /models
USER 10001:10001
EXPOSE 8000
ENTRYPOINT ["sh", "/opt/entrypoint.sh"]
CMD ["api", "--host", "0.0.0.0"]
