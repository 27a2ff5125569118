#!/usr/bin/env bash
# Checks this node if it is idle, and drains it with the reason if it fails. Arguments go to `assay check`. In slurm.conf:
#   HealthCheckProgram=/usr/local/share/assay/slurm/health_check.sh
#   HealthCheckInterval=3600
#   HealthCheckNodeState=IDLE
export PATH=$PATH:/usr/local/bin:/usr/bin:/bin:/usr/lib64/openmpi/bin HOME=${HOME:-/root}
# shellcheck source=slurm/common.sh
source "$(dirname "$(realpath "$0")")/common.sh" || exit 2

node=${SLURMD_NODENAME:-$(hostname -s)}
seconds=${ASSAY_HEALTH_SECONDS:-54} # Slurm kills this script after 60.
stem=${ASSAY_LOCK_FOLDER:-/run}/assay-health-$node # Start of the paths of the lock, the result and the page.
own_reason="assay: health check in progress"

about_node() { sinfo --all --noheader --Node --nodes="$node" --format="$1" | head -n 1; }
# From scontrol, since the state in sinfo can lag behind the jobs.
state() { scontrol show node "$node" | sed -nE 's/\+(CLOUD|DYNAMIC[A-Z_]*)//g; s/^ *State=([^ ]*).*/\1/p'; }
drained_by_check() { [[ $(about_node %E) == "$own_reason" ]]; }
set_state() { scontrol update nodename="$node" "$@"; }

# Leaves alone a node that someone else has drained meanwhile.
# shellcheck disable=SC2317  # Called by the trap.
undrain() { if drained_by_check; then set_state state=undrain; fi; }

# One check at a time. It also runs on a node that a killed check has left drained.
exec 9>"$stem.lock" && flock --nonblock 9 || exit 0
gpus=$(about_node %G | sed 's/([^)]*)//g' | awk -v RS=, -F : '$1 == "gpu" { n += $NF } END { print n + 0 }')
if ((gpus == 0)) || ! { [[ $(state) == IDLE ]] || drained_by_check; }; then exit 0; fi

# While the node is drained no job can start on it. A job that started just before shows in the state.
trap undrain EXIT
set_state state=drain reason="$own_reason" || exit 3
if [[ $(state) != IDLE+DRAIN ]]; then exit 0; fi

# All ranks are on this node, so the state of its network must not matter.
export OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo NCCL_SOCKET_IFNAME=lo
output=$(timeout --kill-after=2 $((seconds - SECONDS > 0 ? seconds - SECONDS : 1)) \
  mpirun --allow-run-as-root --oversubscribe --bind-to none -np "$gpus" \
  "$ASSAY" check --mode quick --device cuda --json "$stem.json" "$@" 2>&1 9>&-)
status=$?
echo "$output"
fault=$(fault_of "$status" "$output")
if [[ -n $fault ]] && drained_by_check; then set_state state=drain reason="assay: $fault"; fi
if ((status != 0)); then logger -t assay "health check: exit code $status: ${fault:-${output:0:400}}" 2>/dev/null; fi
exit "$status"
