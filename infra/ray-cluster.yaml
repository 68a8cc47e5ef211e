# Ray on machines that you reach by SSH. Each needs Python 3.11 with venv, and rsync.
# Fill in the addresses and the user. Then, from the repository's root:
#   ray up infra/ray-cluster.yaml --disable-usage-stats
cluster_name: mtjudge

provider:
  type: local
  head_ip: HEAD_ADDRESS
  worker_ips: [FIRST_WORKER_ADDRESS, SECOND_WORKER_ADDRESS]

auth:
  ssh_user: USER
  # The head starts the workers, so `ray up` copies this key to it. Make one just for this.
  ssh_private_key: ~/.ssh/mtjudge

# API keys pass through Ray, and whoever can join a cluster can run code on it.
auth_mode: token

# Named one by one, so that no .env or database is copied.
file_mounts:
  ~/mtjudge/src/pyproject.toml: pyproject.toml
  ~/mtjudge/src/constraints.txt: constraints.txt
  ~/mtjudge/src/ray-constraints.txt: infra/ray-constraints.txt
  ~/mtjudge/src/README.md: README.md
  ~/mtjudge/src/LICENSE: LICENSE
  ~/mtjudge/src/pipeline: pipeline
  ~/mtjudge/src/sql: sql
rsync_exclude: ["**/__pycache__", "**/.env"]

setup_commands:
  - python3.11 -m venv ~/mtjudge/venv
  - >-
    cd ~/mtjudge/src &&
    ../venv/bin/pip install --quiet -c constraints.txt -c ray-constraints.txt . "ray[default]"
  # The launcher reads ~/.bashrc before each command, and expects `ray` on the path.
  - grep -qs mtjudge/venv ~/.bashrc || echo 'export PATH=~/mtjudge/venv/bin:$PATH' >> ~/.bashrc

# `ray stop` ends every Ray of this user on the machine, so give the cluster a user of its own.
# With statistics off, `ray start` still sends one report. The URL keeps it on the machine.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n "$(ulimit -Hn)";
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:0
    ray start --head --port=6379 --include-dashboard=false --object-store-memory=200000000
    --autoscaling-config=~/ray_bootstrap_config.yaml

# Each call in flight holds a socket, hence the limit on open files.
worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n "$(ulimit -Hn)";
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:0
    ray start --address=$RAY_HEAD_IP:6379 --object-store-memory=200000000
