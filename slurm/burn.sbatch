#!/usr/bin/env bash
# Burn-in of all GPUs of N nodes. For another length, give both --time and --duration.
#   sbatch -p PARTITION -A ACCOUNT -N 4 burn.sbatch [OPTION of assay burn...]
#SBATCH --job-name=burn
#SBATCH --output=%x-%j.out
#SBATCH --exclusive
#SBATCH --gpus-per-node=1 # Only a minimum: an exclusive job gets all of a node's GPUs.
#SBATCH --mem=0
#SBATCH --time=4:15:00
#SBATCH --signal=B:USR1@120
#SBATCH --no-requeue # Requeueing on other nodes would hide a node that failed.

script=$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=\(.*\.sbatch\).*/\1/p;T;q')
[[ $script == /* ]] || script=$SLURM_SUBMIT_DIR/$script
# shellcheck source=slurm/common.sh
source "${script%/*}/common.sh" || exit 2
launch burn --duration 4h --json "$(results)/result.json" --html "$(results)/report.html" "$@"
