FROM maven:3.9-eclipse-temurin-25 AS build
WORKDIR /src
ENV MAVEN_OPTS=-Dmaven.repo.local=/var/cache/maven
COPY . .
RUN --mount=type=cache,target=/var/cache/maven \
    mkdir /out && tar -xzf "$(scripts/package.sh)" -C /out --strip-components=1

# The server converts MCAP with the program that comes with Rerun's SDK, and needs nothing else of it.
FROM python:3.12-slim AS rerun
RUN pip install --no-cache-dir --no-deps --target /sdk rerun-sdk==0.47.0 \
    && install -m 755 /sdk/rerun_cli/rerun /rerun

# One image holds the three services and the reelhouse command.
FROM eclipse-temurin:25-jdk-noble
# Ubuntu drops a package's old versions, so a pinned one would stop building.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends curl ffmpeg libudev1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /tmp --no-create-home reelhouse \
    && install -d -o reelhouse /var/cache/reelhouse /opt/reelhouse/cache
COPY --from=rerun /rerun /usr/local/bin/rerun
COPY --from=build /out /opt/reelhouse
COPY deploy/bin /opt/reelhouse/bin
ENV PATH="/opt/reelhouse/bin:${PATH}" LC_ALL=C.UTF-8 REELHOUSE_START_CACHE=/opt/reelhouse/cache
USER 10001:10001
WORKDIR /tmp
# A start-up cache fits only the JDK and the jars that it was made with, so it is made in this stage.
RUN make-caches /opt/reelhouse/libexec
EXPOSE 8081 9090 51234
CMD ["reelhouse", "--help"]
