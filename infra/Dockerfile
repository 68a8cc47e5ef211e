# From the repository's root: docker build -f infra/Dockerfile -t mtjudge:0.1.0 .
FROM python:3.11-slim-bookworm

# KubeRay's health probes run wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY infra/ray-constraints.txt ./
COPY pipeline pipeline
COPY sql sql
# KubeRay submits jobs through Ray's dashboard, which only ray[default] has.
RUN python -m pip install --no-cache-dir -c constraints.txt -c ray-constraints.txt . "ray[default]"

# Without a cluster file in its home, Ray asks the clouds' metadata addresses where it is running.
RUN useradd --uid 1000 --user-group --create-home mtjudge \
    && echo "{}" > /home/mtjudge/ray_bootstrap_config.yaml \
    && install --directory --owner 1000 --group 1000 /data

# With statistics off, `ray start` still sends one report. This keeps it on the machine.
ENV HOME=/home/mtjudge \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:0

# A number, because Kubernetes cannot check runAsNonRoot against a name.
USER 1000:1000
WORKDIR /data
# No shell in between, so that `docker stop` signals the driver itself.
ENTRYPOINT ["mtjudge"]
CMD ["--help"]
