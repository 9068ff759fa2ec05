# From the repository's root: docker build -f deployments/Dockerfile -t siftcast .
FROM python:3.14-slim

# LightGBM needs OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

RUN --mount=target=/source,rw pip install --no-cache-dir --constraint /source/constraints.txt /source

# A new volume takes its owner from this folder.
RUN useradd --uid 10001 --create-home siftcast \
    && install --directory --owner siftcast --group siftcast /var/lib/siftcast
USER 10001
WORKDIR /home/siftcast
ENV SIFTCAST_HOME=/var/lib/siftcast PYTHONUNBUFFERED=1

CMD ["siftcast", "--help"]
