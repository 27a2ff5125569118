#!/usr/bin/env python3
"""Stores what a released program writes in a new folder: make_released_fixtures.py ASSAY tests/released/VERSION.

test_released opens and continues these files with the current program, and repeats the launches in commands.json.
A release's folder is made once. Paths are relative and the host is "localhost", which needs `unshare`.
"""

import json
import os
import shlex
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

# Closed and open shells, a molecule that fails, labels, and keys and columns that assay only passes on.
MOLECULES = """\
2
name=hydrogen energy=-31.3 batch=7 Properties=species:S:1:pos:R:3:forces:R:3:weight:R:1
H 0 0 0 0.1 0.2 0.3 1.5
H 0.3 0.4 0.55 -0.1 -0.2 -0.3 2.5
2
name=fused
H 0 0 0
H 0 0 0
2
name="helium dimer cation" charge=1
He 0 0 0
He 0.4 0.6 0.8
3
name=water
O 0.03 -0.02 0.12
H 0.76 0.11 -0.47
H -0.73 -0.08 -0.51
3
name="water cation" charge=1 multiplicity=2
O 0.03 -0.02 0.12
H 0.76 0.11 -0.47
H -0.73 -0.08 -0.53
"""
MODEL = {
    "model_type": "qwen2",
    "vocab_size": 50,
    "hidden_size": 32,
    "intermediate_size": 24,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 64,
}
PLAN = "[info]\n\n[hpl]\nnodes = 1, 2\nn = 64\n\n[nccl]\nnodes = 2\nminbytes = 1K\nmaxbytes = 1K\n"
METHOD = "--basis sto-3g --aux-basis def2-universal-jfit --grid-level 0 --conv-tol 1e-12"
SCORE = f"score --pred finished.h5 --gt fock.h5 {METHOD} -o summary.json"


@dataclass
class Launch:
    name: str
    arguments: str
    exit_code: int = 0
    ranks: int = 1
    ranks_per_node: int = 1

    def words(self) -> list[str]:
        return [*shlex.split(self.arguments), "--device", "cpu", "--json", f"{self.name}.json"]


WHOLE = [
    Launch("convert", "convert molecules.xyz -o molecules.h5"),
    Launch("dft", f"dft molecules.h5 -o finished.h5 {METHOD} --save all", exit_code=1),
    Launch("score", f"{SCORE} --cache-dir cache --per-molecule scores.h5", exit_code=1),
    Launch("info", "info"),
    Launch("run", "run plan.ini -o .", ranks=2),
    Launch("hpl", "hpl --n 64"),
    Launch("hpl_mixed", "hpl --n 64 --precision mixed"),
    Launch("nccl", "nccl -b 1K -e 1K"),
    Launch("nccl_pairs", "nccl --pairs -e 1K", ranks=2),
    Launch("check", "check --only gpus,state,bandwidth,gemm-fp64"),
    Launch("check_failed", "check --only gemm-fp64,peer --inject flip", exit_code=1, ranks=2, ranks_per_node=2),
    Launch("burn", "burn --only gemm-fp64 --duration 0.1s"),
    Launch("infer", "infer llm --shape model.json --length 4 --new-tokens 2 --iterations 2"),
    Launch("train", "train model.json --length 4"),
]
# By the files whose first content stops them. The diatomic molecules are then done, and the waters are not.
STOPPED = {
    "stopped.h5.parts-*/*_beta-*": Launch("dft_stopped", f"dft molecules.h5 -o stopped.h5 {METHOD} --save all", 75),
    "stopped_cache/run-*/*": Launch("score_stopped", f"{SCORE} --cache-dir stopped_cache", 75),
}


def start(assay: Path, launch: Launch) -> subprocess.Popen[bytes]:
    as_localhost = ["unshare", "--map-root-user", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "sh"]
    mpirun = f"mpirun --allow-run-as-root --oversubscribe --bind-to none -np {launch.ranks}".split()
    environment = os.environ | {
        "ASSAY_RANKS_PER_NODE": str(launch.ranks_per_node),
        "OMP_NUM_THREADS": "1",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader",
        "OMPI_MCA_oob_tcp_if_include": "lo",
    }
    command = [*as_localhost, *(mpirun if launch.ranks > 1 else []), str(assay), *launch.words()]
    return subprocess.Popen(command, env=environment)


def run(assay: Path, launch: Launch, stop_at: str = "") -> None:
    """Stops the program as soon as a file that matches the pattern `stop_at` holds something."""
    with start(assay, launch) as process:
        while stop_at and process.poll() is None:
            if any(file.stat().st_size > 0 for file in Path().glob(stop_at)):
                process.terminate()
                break
            time.sleep(0.001)
    if process.returncode != launch.exit_code:
        sys.exit(f"{launch.name} ended with {process.returncode}, not {launch.exit_code}")


def main(assay: Path, folder: Path) -> None:
    folder.mkdir()
    os.chdir(folder)
    Path("molecules.xyz").write_text(MOLECULES)
    Path("model.json").write_text(json.dumps(MODEL) + "\n")
    Path("plan.ini").write_text(PLAN)
    run(assay, Launch("unused", f"dft molecules.xyz -o fock.h5 {METHOD} --grid-prune none --save fock", exit_code=1))
    for launch in WHOLE:
        run(assay, launch)
    for text in ("finished.xyz", "finished.csv"):
        run(assay, Launch("unused", f"convert finished.h5 -o {text}"))
    for pattern, launch in STOPPED.items():
        run(assay, launch, stop_at=pattern)
    for unused in [Path("unused.json"), *Path().glob("*.html")]:
        unused.unlink()
    rows = (json.dumps(asdict(launch) | {"arguments": launch.words()}) for launch in [*WHOLE, *STOPPED.values()])
    Path("commands.json").write_text("[\n" + ",\n".join(rows) + "\n]\n")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
