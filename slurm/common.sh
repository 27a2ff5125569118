# shellcheck shell=bash
# What the scripts of this folder share. Load your site's modules here if `sbatch` does not pass them on.

assay_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# The program: $ASSAY, the one of this checkout or installation, or the one on the PATH.
for candidate in "$assay_root/build/assay" "$assay_root/../../bin/assay" "$(command -v assay)"; do
  if [[ -z ${ASSAY:-} && -x $candidate ]]; then ASSAY=$candidate; fi
done
if [[ ! -x $(command -v "${ASSAY:-}") ]]; then
  echo "assay was not found: build it, put it on the PATH, or set ASSAY to its path" >&2
  exit 2
fi

# A shipped plan, also if this folder is a copy.
plan() {
  local folder bin
  bin=$(dirname "$(realpath "$(command -v "$ASSAY")")")
  for folder in "$assay_root" "$bin/../share/assay" "$bin/.."; do
    if [[ -f $folder/inputs/$1 ]]; then break; fi
  done
  echo "$folder/inputs/$1"
}

# True if the arguments name no input: there are none, or they only choose the device.
names_no_input() { [[ $# == 0 || ($# == 1 && $1 == --device=*) || ($# == 2 && $1 == --device) ]]; }

# The last task of an array has the number of the whole array as its SLURM_JOB_ID.
this_job() { echo "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"; }

# Makes and names the folder for this job's result.json and report.html. It stays the same when the job is requeued.
results() {
  local folder
  folder=results/${SLURM_JOB_NAME//\//-}-$(this_job)
  mkdir -p "$folder" && echo "$folder"
}

# choose_launcher NODE: sets `launcher` to the command that starts one rank for each GPU of that node, or of the job if
# it is empty, all of a node's GPUs visible to each.
choose_launcher() {
  local gpus=${SLURM_GPUS_ON_NODE:?the job has no GPU: ask for some with --gpus-per-node} node=$1
  local cores=$((SLURM_CPUS_ON_NODE > gpus ? SLURM_CPUS_ON_NODE / gpus : 1))
  local nodes=$((${#node} > 0 ? 1 : SLURM_JOB_NUM_NODES))
  unset SLURM_CPUS_PER_GPU SLURM_NTASKS SLURM_NPROCS # They would contradict the options below.
  export SLURM_GPUS_PER_NODE=$gpus                   # For mpirun too, which starts its daemons with srun.
  if [[ -z ${mpi_plugin:-} ]]; then choose_mpi_plugin; fi
  if [[ ${ASSAY_LAUNCHER:-} != mpirun && $mpi_plugin != none ]]; then
    launcher=(srun --mpi="$mpi_plugin" --ntasks-per-node="$gpus" --gpus-per-node="$gpus" --cpus-per-task="$cores"
      --distribution=block:block --kill-on-bad-exit=0 ${node:+--nodes=1 --nodelist="$node"})
  elif [[ $mpi_version == *HYDRA* ]]; then
    # The ranks inherit their own node's variables from srun, and must not be given this node's.
    launcher=(mpirun -genvnone -ppn "$gpus" -n $((gpus * nodes)) ${node:+-hosts "$node"})
  else
    launcher=(mpirun --map-by "ppr:$gpus:node" --oversubscribe --bind-to none ${node:+--host "$node:$gpus"})
  fi
}

# Sets `mpi_plugin` to the user's choice, the site's, or the one that suits the MPI on the PATH; else to "none".
# Hydra is the mpirun of MPICH and its relatives.
choose_mpi_plugin() {
  mpi_version=$(mpirun --version 2>&1)
  mpi_plugin=${SLURM_MPI_TYPE:-$(scontrol show config | sed -nE 's/^MpiDefault *= *([a-z].*)/\1/p')}
  if [[ ${mpi_plugin:-none} != none ]]; then return; fi
  if [[ $mpi_version == *HYDRA* ]]; then mpi_plugin=pmi2; else mpi_plugin=pmix; fi
  if [[ $(srun --mpi=list 2>&1) != *$mpi_plugin* ]]; then mpi_plugin=none; fi
}

# start COMMAND [ARGUMENT...]: starts assay in the background, with `launcher`. SIGUSR1, which Slurm sends ahead of the
# time limit, is passed on.
pids=() signals=0
start() {
  trap 'echo "The time limit is near: asking assay to stop." >&2; ((++signals)); kill -USR1 "${pids[@]}"' USR1
  "${launcher[@]}" "$ASSAY" "$1" --device cuda "${@:2}" &
  pids+=($!)
}

# Waits for all that were started, and returns their highest exit code.
finish() {
  local pid status seen worst=0
  for pid in "${pids[@]}"; do
    seen=-1
    while ((seen != signals)); do # A signal ends the wait, but not the program.
      seen=$signals
      wait "$pid"
      status=$?
    done
    # If the signal came before assay installed its handler and so killed it, report a regular stop.
    if ((signals > 0 && status == 128 + $(kill -l USR1))); then status=75; fi
    worst=$((status > worst ? status : worst))
  done
  trap '' USR1
  pids=()
  return "$worst"
}

# launch COMMAND [ARGUMENT...]: runs assay on the job's GPUs and returns its exit code.
launch() {
  choose_launcher ""
  start "$@"
  finish
}

# As launch, but if assay stops with work left (exit code 75), the job is queued again. It gives up after three launches
# in a row that finish no molecule and no step of one.
launch_until_done() {
  local folder status idle
  folder=$(results) || exit 3
  rm -f "$folder/result.json"
  launch "$@" --json "$folder/result.json" --html "$folder/report.html"
  status=$?
  if ((status != 75)); then
    rm -f "$folder/idle-launches"
    return "$status"
  fi
  idle=$(($(cat "$folder/idle-launches" 2>/dev/null) + 1))
  if grep -Eqs '"(computed|checkpoints)": *[1-9]' "$folder/result.json"; then idle=0; fi
  echo "$idle" >"$folder/idle-launches"
  if ((idle >= 3)); then
    echo "Three launches finished no molecule. Submit the job again with a longer --time." >&2
  elif scontrol requeue "$(this_job)"; then
    echo "Queued again, to continue." >&2
  else
    echo "Slurm refuses to requeue the job. Submit it again to continue." >&2
  fi
  return 75
}

# fault_of STATUS OUTPUT: the reason to drain a node for, given how `assay check` ended. A mistake in the options, a
# limit or a test that does not apply, a build that does not suit the GPUs, or a full or closed folder gives none,
# since it would drain every node.
fault_of() {
  local line
  local closed=': storage-[a-z]*: cannot .*: (Permission denied|No space left|Disk quota|No such file)'
  if grep -qE 'this build (has no (CUDA backend|code for)|needs a driver)' <<<"$2"; then return; fi
  case $1 in
    0) ;;
    124 | 137) echo "the check hung or was killed" ;;
    134 | 135 | 136 | 139) echo "the check crashed with signal $(($1 - 128))" ;;
    1) line=$(grep -E '^(FAIL|WARN): ' <<<"$2" | tail -n 1) ;;
    3) line=$(grep -E '^(FAIL|assay: error): ' <<<"$2" | grep -v -m 1 ': cannot write ') ;;
  esac
  if [[ ${line:-} == *': storage-'* ]] && grep -qE "$closed" <<<"$2"; then
    line=$(grep -vE "$closed" <<<"$2" | sed -n 's/^  FAIL /FAIL: /p' | head -n 1)
  fi
  if [[ ${line:-} == *': cluster: '*': not judged: '* ]]; then return; fi
  if [[ ${line:-} == *': cluster: work: '* && $2 == *'Skipped network: '* ]]; then return; fi
  if [[ -n ${line:-} ]]; then tr -d '"' <<<"${line#assay: }" | cut -c 1-200; fi
}

# record_of STATUS OUTPUT [OPTION...]: what a later check must repeat to cover a failed one, in the form
# "memory,peer: --device=cuda --mode=deep gpus=8 ports=8". These are the tests that failed ("-" after a hang or a
# crash), the options that bear on the verdict, and the parts that the node had.
record_of() {
  local verdict=FAIL tests listed on_bus ports parts
  read -r listed on_bus ports < <(parts_found "$2")
  parts=${ports:+ gpus=$((listed > 0 ? listed : on_bus)) ports=$ports}
  if [[ $1 == 1 ]] && ! grep -q '^FAIL: ' <<<"$2"; then verdict=WARN; fi
  tests=$(tests_with "$verdict" "$2" | paste -s -d ,)
  echo "${tests:--}: $(deciding_options "${@:2}" | paste -s -d ' ')$parts"
}

# parts_found OUTPUT: the numbers of GPUs in the driver and on the bus, and of network ports.
parts_found() { sed -nE 's/^Found ([0-9]+) GPU.*, ([0-9]+) on the PCI bus, and ([0-9]+) .*/\1 \2 \3/p' <<<"$1"; }

# tests_with VERDICT OUTPUT: the tests of the check's table that have a row or a finding with this verdict.
tests_with() {
  awk -v verdict="$1" '
    /^Test  .*Verdict/ { table = 1; next }
    /^$/ { table = 0 }
    table { listed[$1]; for (i = 2; i <= NF; ++i) if ($i == verdict) found[$1] }
    /^  [A-Z]/ && $1 == verdict { split($0, part, ": "); found[part[2]] }
    verdict == "skip" && /^Skipped / { sub(/:.*/, ""); n = split($0, word, /[ ,]+/); while (n) found[word[n--]] }
    END { for (test in found) if (test in listed) print test }' <<<"$2" | LC_ALL=C sort
}

# deciding_options OUTPUT [OPTION...]: as sorted lines of --NAME=VALUE, in which the last value of an option counts.
deciding_options() {
  local -A value=([--mode]=quick [--device]=cuda)
  local word name=--
  for word in "${@:2}"; do
    if [[ $word == -[-a-zA-Z]* ]]; then
      name=${word%%=*}
      value[$name]=${word:${#name}+1}
    else
      value[$name]=$word
    fi
  done
  if [[ $1 =~ assay\ check,\ ([a-z]+): ]]; then value[--mode]=${BASH_REMATCH[1]}; fi # A --config file may have set it.
  for name in "${!value[@]}"; do
    [[ $name =~ ^(--json|--html|--overwrite|--quiet|--timeout|-T.*|--inject)$ ]] || echo "$name${value[$name]:+=}${value[$name]}"
  done | tr -c -- '-[:alnum:]=,./:+\n' _ | LC_ALL=C sort
}

# covers RECORD OUTPUT [OPTION...]: true if this passed check has the limits of the recorded one, is at least as thorough,
# leaves out no other tests, has found all parts again, and has passed each test that failed then on every GPU.
covers() {
  local before now passed test listed ports chosen='^--(only|skip)=' modes=" passive  quick  medium  deep "
  read -r listed _ ports < <(parts_found "$2")
  if [[ $1 =~ \ gpus=([0-9]+)\ ports=([0-9]+)$ ]]; then
    ((${listed:-0} >= BASH_REMATCH[1] && ${ports:-0} >= BASH_REMATCH[2])) || return 1
  fi
  before=$(tr ' ' '\n' <<<"${1#*: }" | grep '^-')
  now=$(deciding_options "${@:2}")
  [[ $(grep -vE "$chosen|^--mode=" <<<"$before") == "$(grep -vE "$chosen|^--mode=" <<<"$now")" ]] || return 1
  if grep -qE "$chosen" <<<"$now"; then
    [[ $(grep -E "$chosen" <<<"$before") == "$(grep -E "$chosen" <<<"$now")" ]] || return 1
  fi
  before=$(sed -n 's/^--mode=//p' <<<"$before") now=$(sed -n 's/^--mode=//p' <<<"$now")
  [[ $before == "$now" || $modes == *" $before "*" $now "* ]] || return 1
  passed=$(tests_with PASS "$2" | grep -vxF "$(tests_with WARN "$2" && tests_with skip "$2")")
  for test in $(tr , ' ' <<<"${1%%: *}"); do
    [[ $test == - ]] || grep -qxF -- "$test" <<<"$passed" || return 1
  done
}

# A node keeps one record for each different failure, joined by "; ".
add_record() { if [[ "; $1; " == *"; $2; "* ]]; then echo "$1"; else echo "${1:+$1; }$2"; fi; }

# uncovered RECORDS OUTPUT [OPTION...]: the records that a passed check leaves standing.
uncovered() {
  local record left=""
  while read -r record; do
    covers "$record" "${@:2}" || left=$(add_record "$left" "$record")
  done <<<"${1//; /$'\n'}"
  echo "$left"
}

in_progress="assay: health check in progress"

# node_field NODE State|Reason|Comment. From scontrol, since sinfo can lag behind.
node_field() { scontrol show node "$1" | sed -nE "/^ *$2=/ { s///; s/ \[[^][]*@[^][]*\]$//; p; q }"; }

# drain NODE FAULT RECORD: the records are kept in the node's comment, which outlasts a restart. The first fault stays
# the reason, and an administrator's reason or comment is never replaced.
drain() {
  local reason comment
  reason=$(node_field "$1" Reason) comment=$(node_field "$1" Comment)
  if [[ -z $reason || $reason == "$in_progress" ]]; then
    scontrol update nodename="$1" state=drain reason="assay: $2" || return
    if [[ -z $comment || $comment == "assay: "* ]]; then scontrol update nodename="$1" comment="assay: $3"; fi
  elif [[ $reason == "assay: "* && $comment == "assay: "* ]]; then
    scontrol update nodename="$1" comment="assay: $(add_record "${comment#assay: }" "$3")"
  fi
}

# For the scripts that run on a node outside any job. Sets `node`, and `gpus` to the number that Slurm expects there.
find_this_node() {
  node=${SLURMD_NODENAME:-$(hostname -s)}
  gpus=$(sinfo --all --noheader --Node --nodes="$node" --format=%G | head -n 1 | sed 's/([^)]*)//g' |
    awk -v RS=, -F : '$1 == "gpu" { n += $NF } END { print n + 0 }')
}

# check_this_node NAME SECONDS [OPTION...]: prints the check, sets `output`, `status` and `fault`, and drains the node
# for a fault. The result is kept as assay-NAME-NODE.json.
check_this_node() {
  local here=(--allow-run-as-root --oversubscribe --bind-to none)
  if [[ $(mpirun --version 2>&1) == *HYDRA* ]]; then here=(-launcher fork -iface lo); fi
  # All ranks are on this node, so neither the state of its network nor the job of a prolog must matter.
  output=$(
    unset CUDA_VISIBLE_DEVICES "${!SLURM_JOB@}" SLURM_NODELIST
    OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo NCCL_SOCKET_IFNAME=lo timeout --kill-after=2 "$2" \
      mpirun "${here[@]}" -np "$gpus" \
      "$ASSAY" check --device cuda --json "${ASSAY_LOCK_FOLDER:-/run}/assay-$1-$node.json" "${@:3}" 2>&1 9>&- </dev/null
  )
  status=$?
  echo "$output"
  fault=$(fault_of "$status" "$output")
  if [[ -n $fault ]]; then drain "$node" "$fault" "$(record_of "$status" "$output" "${@:3}")"; fi
  if ((status != 0)); then logger -t assay "$1 check: exit code $status: ${fault:-${output:0:400}}" 2>/dev/null; fi
}
