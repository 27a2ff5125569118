#!/usr/bin/env bash
# Run on a node that these scripts have drained: checks it, and puts it back if the check passes and covers every
# failure for which the node was drained. Arguments go to `assay check`.
#   ssh NODE /usr/local/share/assay/slurm/resume.sh --mode deep
export PATH=$PATH:/usr/local/bin:/usr/bin:/bin:/usr/lib64/openmpi/bin HOME=${HOME:-/root}
# shellcheck source=slurm/common.sh
source "$(dirname "$(realpath "$0")")/common.sh" || exit 2
find_this_node

# refuse EXIT_CODE WHY
refuse() {
  echo "$node is not put back: $2." >&2
  exit "$1"
}

exec 9>"${ASSAY_LOCK_FOLDER:-/run}/assay-health-$node.lock" || exit 3
flock --nonblock 9 || refuse 2 "another check is running"
((gpus > 0)) || refuse 2 "Slurm knows no GPUs on a node of that name (SLURMD_NODENAME gives another)"
reason=$(node_field "$node" Reason) comment=$(node_field "$node" Comment)
[[ $reason == "assay: "* && $reason != "$in_progress" ]] || refuse 2 "no check has drained it${reason:+, but: $reason}"
[[ $comment == "assay: "* ]] || refuse 2 "its comment does not say which check failed, so resume it with scontrol"
[[ $(node_field "$node" State) =~ ^IDLE && $(node_field "$node" State) != *COMPLETING* ]] || refuse 2 "it is not idle"

check_this_node health "${ASSAY_HEALTH_SECONDS:-1800}" "$@"
((status == 0)) || refuse "$status" "the check did not pass"
if [[ $(node_field "$node" Reason) != "$reason" || $(node_field "$node" Comment) != "$comment" ]]; then
  refuse 1 "it was drained or resumed by someone else during the check"
fi
left=$(uncovered "${comment#assay: }" "$output" "$@")
if [[ -n $left ]]; then
  scontrol update nodename="$node" comment="assay: $left"
  refuse 1 "this check does not cover these failed tests, their options and the parts: $left"
fi
scontrol update nodename="$node" state=undrain comment= || exit 3
echo "$node is back in service."
