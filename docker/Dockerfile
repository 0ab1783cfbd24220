# From the top of the repository:
#   docker build -t taskpoold -f docker/Dockerfile .
#   docker run -e TASKPOOLD_TOKEN -p 127.0.0.1:8470:8470 -v taskpoold:/var/lib/taskpoold taskpoold
ARG BASE=docker.io/library/debian:bookworm-slim

FROM $BASE AS build
WORKDIR /src
COPY scripts/packages.sh scripts/
RUN ["bash", "-ec", "source scripts/packages.sh; install_missing \"${BUILD_PACKAGES[@]}\" dpkg-dev"]
COPY . .
RUN ninja deb && DESTDIR=/out PREFIX=/usr ninja install && dpkg-deb --field build/*.deb Depends >/depends

FROM $BASE
# The package's dependencies, without the package: installing it would bake a token into the image.
COPY --from=build /depends /tmp/depends
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get satisfy -qq --no-install-recommends "$(cat /tmp/depends)" curl \
    && rm -rf /tmp/depends /var/lib/apt/lists/* /var/cache/apt/* \
    && groupadd --gid 10001 taskpoold \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/taskpoold --shell /usr/sbin/nologin taskpoold \
    && install -d -m 700 -o taskpoold -g taskpoold /var/lib/taskpoold \
    && mkdir /etc/taskpoold && touch /etc/taskpoold/taskpoold.yaml
COPY --from=build /out /

# These win over the file. The daemon will not listen here without a token, and says how to set one.
ENV TASKPOOLD_CONFIG=/etc/taskpoold/taskpoold.yaml \
    TASKPOOLD_LISTEN=0.0.0.0:8470 \
    TASKPOOLD_STORE=/var/lib/taskpoold/taskpoold.db
# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
WORKDIR /var/lib/taskpoold
VOLUME /var/lib/taskpoold
EXPOSE 8470
# The second try is for a file that turns on TLS.
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD at="localhost:${TASKPOOLD_LISTEN##*:}/readyz"; \
        curl -fs --noproxy '*' "http://$at" || curl -fsk --noproxy '*' "https://$at" || exit 1
# As PID 1 the daemon reaps orphans and passes signals on by itself.
ENTRYPOINT ["taskpoold"]
