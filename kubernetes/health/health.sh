#!/usr/bin/env bash
# Checks each of the chosen nodes by itself, and marks or cordons those that fail. What counts as a node's fault, and
# which check covers it, is as under Slurm.
# shellcheck disable=SC2016  # The variables in single quotes are jq's.
set -uo pipefail
# shellcheck source=slurm/common.sh
source /usr/local/share/assay/slurm/common.sh || exit 2
if [[ ! $HEALTH_ACTION =~ ^(mark|cordon)$ || ! $HEALTH_RESUME =~ ^(true|false)$ ||
  ! $HEALTH_SECONDS,$HEALTH_WAIT_SECONDS =~ ^[1-9][0-9]*,[1-9][0-9]*$ ]]; then
  echo "HEALTH_ACTION is mark or cordon, HEALTH_RESUME true or false, and HEALTH_*SECONDS a positive number." >&2
  exit 2
fi
read -ra options <<<"$HEALTH_OPTIONS"
passive=false
if [[ $(deciding_options "" "${options[@]}") == *--mode=passive* ]]; then passive=true; fi
checks=(--selector app.kubernetes.io/component=check)
summary=() failed=0 unchecked=0

# conclude NODE TEXT
conclude() { summary+=("$1: $2"); }
not_checked() { conclude "$1" "not checked: $2" && unchecked=1; }

# patch_node NODE FILTER [jq's OPTION...]. As the field's manager, assay later knows its own cordon from another's.
patch_node() {
  kubectl patch node "$1" --field-manager assay --type merge --patch "$(jq --null-input "${@:3}" "$2")" >/dev/null
}
records_of() { kubectl get node "$1" --output 'jsonpath={.metadata.annotations.assay/failed-checks}'; }
cordoned_by_assay() {
  kubectl get node "$1" --show-managed-fields --output json | jq --exit-status \
    'any(.metadata.managedFields[]; .manager == "assay" and .fieldsV1."f:spec"."f:unschedulable")' >/dev/null
}

# fail NODE FAULT RECORD
fail() {
  local records
  failed=1
  if records=$(records_of "$1") && patch_node "$1" '
    {metadata: {labels: {"assay/health": "fail"}, annotations:
      {"assay/reason": $why, "assay/failed-checks": $records, "assay/gpus": $gpus}}}
    + if env.HEALTH_ACTION == "cordon" then {spec: {unschedulable: true}} else {} end' \
    --arg why "$2" --arg gpus "${wanted[$1]}" --arg records "$(add_record "$records" "$3")"; then
    conclude "$1" "${HEALTH_ACTION}ed: $2"
  else
    conclude "$1" "could not be ${HEALTH_ACTION}ed: $2"
  fi
}

# pass NODE OUTPUT
pass() {
  local left ours=false
  left=$(records_of "$1") || return
  if [[ -n $left ]]; then left=$(uncovered "$left" "$2" "${options[@]}"); fi
  if cordoned_by_assay "$1"; then ours=true; fi
  if [[ -n $left ]]; then
    patch_node "$1" '{metadata: {annotations: {"assay/failed-checks": $left}}}' --arg left "$left" &&
      conclude "$1" "passed, but this check does not cover these failed tests, their options and the parts: $left"
  elif [[ $ours == true && $HEALTH_RESUME == false ]]; then
    conclude "$1" "passed, and stays cordoned since HEALTH_RESUME is false"
  else
    patch_node "$1" '
      {metadata: {labels: {"assay/health": "pass"}, annotations:
        {"assay/reason": null, "assay/failed-checks": null, "assay/gpus": null}}}
      + if $ours then {spec: {unschedulable: null}} else {} end' --argjson ours "$ours" && conclude "$1" passed
  fi
}

# fail_by_plugin NODE FAULT
fail_by_plugin() { fail "$1" "the device plugin $2" "$(record_of 3 "" "${options[@]}")"; }

# never_started NODE WHY. No GPU is usable while the device plugin restarts, so that counts only before and after the
# wait.
never_started() {
  if [[ ${waiting[$1]} == 0 && $(kubectl get node "$1" --output 'jsonpath={.status.allocatable.nvidia\.com/gpu}') == 0 ]]; then
    fail_by_plugin "$1" "finds none of its ${wanted[$1]} GPUs healthy"
  else
    not_checked "$1" "$2"
  fi
}

# judge NODE POD STATUS
judge() {
  local output fault
  output=$(kubectl logs "$2" 2>&1)
  printf '== %s ==\n%s\n' "$1" "$output"
  fault=$(fault_of "$3" "$output")
  if [[ $passive == true && $output == *"NVML cannot be loaded"* && $3 != 0 ]]; then
    not_checked "$1" "the container runtime gives no driver to a pod that takes no GPU"
  elif [[ -n $fault ]]; then
    fail "$1" "$fault" "$(record_of "$3" "$output" "${options[@]}")"
  elif (($3 != 0)); then
    not_checked "$1" "the check ended with exit code $3, which shows no fault of the node"
  else
    pass "$1" "$output" || not_checked "$1" "it passed, but could not be marked"
  fi
}

# start_check NODE GPUS: the pod goes through the scheduler, so it waits until all GPUs of the node are free. A
# passive check takes none, and only asks NVIDIA's container runtime to show them.
start_check() {
  jq --arg node "$1" --arg gpus "$2" --argjson passive "$passive" '
    .template + {apiVersion: "v1", kind: "Pod"}
    | .metadata += {generateName: "check-", annotations: {"assay/node": $node}}
    | .spec.hostname = ($node | split(".")[0])
    | .spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms =
        [{matchFields: [{key: "metadata.name", operator: "In", values: [$node]}]}]
    | .spec.containers[0] |=
        if $passive then .env += [{name: "GPUS", value: "1"}, {name: "NVIDIA_VISIBLE_DEVICES", value: "all"}]
        else .resources.limits."nvidia.com/gpu" = $gpus | .env += [{name: "GPUS", value: $gpus}] end
  ' <<<"$template" | kubectl create --filename - >/dev/null
}

# Lines of NODE POD STATE, where the state is an exit code, "running", or why the check has not run. A check that
# outlives its own time limit is stuck in the driver.
states() {
  kubectl get pods "${checks[@]}" --output json | jq --raw-output '
    .items[] | .status.containerStatuses[0].state as $state
    | "\(.metadata.annotations."assay/node") \(.metadata.name) " + (
      if any(.status.conditions[]?; .type == "DisruptionTarget") or .metadata.deletionTimestamp then "lost: it was evicted"
      elif $state.terminated then "\($state.terminated.exitCode)"
      elif $state.running then
        if now - ($state.running.startedAt | fromdate) > (env.HEALTH_SECONDS | tonumber) + 60 then "124" else "running" end
      elif .status.phase == "Failed" then "lost: \(.status.reason)"
      elif .spec.nodeName then "its pod did not start: \($state.waiting.reason // "no answer")"
      else "it stayed busy, or has a taint" end)'
}

template=$(kubectl get podtemplate check --output json) || exit 3
nodes=$(kubectl get nodes --selector "$HEALTH_NODES" --output json | jq --raw-output '
  .items[] | [.metadata.name, (.status.capacity, .status.allocatable | ."nvidia.com/gpu" // "0"),
    (.metadata.annotations."assay/gpus" // "" | tonumber? // 0)] | @tsv') || exit 3
if [[ -z $nodes ]]; then echo "No node has the labels of HEALTH_NODES, $HEALTH_NODES." >&2 && exit 2; fi
kubectl delete pods "${checks[@]}" --timeout 60s >/dev/null # Those of a job that was killed.

declare -A waiting=() wanted=()
while read -r node gpus usable at_failure; do
  wanted[$node]=$((gpus > at_failure ? gpus : at_failure))
  if ((gpus == 0)); then
    not_checked "$node" "it offers no nvidia.com/gpu"
  elif ((usable < ${wanted[$node]} && usable > 0)); then
    fail_by_plugin "$node" "finds only $usable of ${wanted[$node]} GPUs healthy"
  elif [[ $passive == true ]] && ((usable == 0)); then
    not_checked "$node" "the device plugin offers none of its GPUs"
  elif start_check "$node" "$gpus"; then
    waiting[$node]=$usable
  else
    not_checked "$node" "its pod was refused"
  fi
done <<<"$nodes"

SECONDS=0
while ((${#waiting[@]} > 0)); do
  sleep 2
  if ! listing=$(states); then
    ((SECONDS < HEALTH_WAIT_SECONDS + HEALTH_SECONDS)) && continue
  fi
  for node in "${!waiting[@]}"; do
    read -r _ pod state < <(awk -v node="$node" '$1 == node' <<<"$listing")
    case ${state:=lost: it was deleted} in
      running) continue ;;
      [0-9]*) judge "$node" "$pod" "$state" ;;
      lost:*) not_checked "$node" "its pod was $state" ;;
      *) if ((SECONDS < HEALTH_WAIT_SECONDS)); then continue; else never_started "$node" "$state"; fi ;;
    esac
    unset "waiting[$node]"
    if [[ -n $pod ]]; then kubectl delete pod "$pod" --wait=false >/dev/null; fi
  done
done

printf '\n== summary ==\n'
printf '%s\n' "${summary[@]}" | sort --version-sort
exit $((failed ? 1 : unchecked ? 3 : 0))
