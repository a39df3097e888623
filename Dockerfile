# A MONAI Application Package. PyPI's PyTorch brings CUDA with it, so a plain base gives an image for GPU and CPU alike.
# The base needs apt, glibc 2.35 or newer, and Python 3.11 to 3.13 in its archive.
ARG BASE_IMAGE=debian:bookworm-slim
FROM ${BASE_IMAGE}

# The versions are those of whichever base is chosen.
# hadolint ignore=DL3008
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/venv

ENV PATH=/opt/venv/bin:${PATH} \
    HOLOSCAN_APPLICATION=/opt/holoscan/app \
    HOLOSCAN_INPUT_PATH=/var/holoscan/input \
    HOLOSCAN_OUTPUT_PATH=/var/holoscan/output \
    HOLOSCAN_WORKDIR=/var/holoscan \
    HOLOSCAN_MODEL_PATH=/opt/holoscan/models \
    HOLOSCAN_DOCS_PATH=/opt/holoscan/docs \
    HOLOSCAN_CONFIG_PATH=/var/holoscan/app.yaml \
    HOLOSCAN_APP_MANIFEST_PATH=/etc/holoscan/app.json \
    HOLOSCAN_PKG_MANIFEST_PATH=/etc/holoscan/pkg.json

# For a package mirror, or for PyTorch's smaller CPU build.
ARG PIP_INDEX_URL
ARG PIP_EXTRA_INDEX_URL
ARG PIP_FIND_LINKS
ARG PIP_CERT

COPY . /opt/source
# Holoscan makes its library links when Python next starts, so the layout script has to run as root.
RUN pip install --no-cache-dir --constraint /opt/source/constraints.txt "/opt/source[deploy]" \
    && python /opt/source/container/lay_out.py \
    && rm -rf /opt/source \
    && install -d -o 1000 -g 1000 "${HOLOSCAN_INPUT_PATH}" "${HOLOSCAN_OUTPUT_PATH}"

# Gateways run the image under a user ID of their own, for which PyTorch still wants a name and a home.
ENV USER=holoscan \
    HOME=/tmp \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

LABEL org.opencontainers.image.title="quietct" \
      org.opencontainers.image.licenses="Apache-2.0"

USER 1000:1000
WORKDIR /var/holoscan
ENTRYPOINT ["/var/holoscan/tools"]
