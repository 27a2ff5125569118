#!/usr/bin/env bash
# Starts `assay run` on this machine: on the given number of ranks, else one for each GPU, else two on the CPU.
set -euo pipefail
build=${BUILD:-build}

visible_gpus() {
  "$build/assay" info 2>/dev/null | grep 'cuda backend' >/dev/null || return 1
  if [[ -n ${CUDA_VISIBLE_DEVICES:-} ]]; then
    tr , '\n' <<<"$CUDA_VISIBLE_DEVICES" | grep -c .
  else
    nvidia-smi -L | grep -c '^GPU'
  fi
}

ranks=${1:-$(visible_gpus || echo 2)}
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
# All ranks are on this machine, so no other interface need be open, or even exist.
export OMPI_MCA_btl=${OMPI_MCA_btl:-self,vader} OMPI_MCA_oob_tcp_if_include=${OMPI_MCA_oob_tcp_if_include:-lo}
export NCCL_SOCKET_IFNAME=${NCCL_SOCKET_IFNAME:-lo}
set -x
exec mpirun --oversubscribe --bind-to none -np "$ranks" "$build/assay" run -o results
