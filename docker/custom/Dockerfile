# Your own tools and handlers on top of the image:  docker build -t my-tasks docker/custom
ARG IMAGE=taskpoold
FROM $IMAGE

USER root
RUN apt-get update -qq && apt-get install -qq --no-install-recommends jq && rm -rf /var/lib/apt/lists/*
USER 10001:10001

COPY taskpoold.yaml /etc/taskpoold/
# A mistake in the file, or a missing program, fails the build instead of the deployment.
RUN taskpoold --check --listen 127.0.0.1:8470
