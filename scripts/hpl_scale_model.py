#!/usr/bin/env python3
"""A model, not a measurement, of `assay hpl` in FP64 on 1 to 1024 H100s. Prints the table in docs/hpl-scale.md."""

import math
from dataclasses import dataclass

NB = 1024
GPUS_PER_NODE = 8
ROWS_PER_GPU = 98304
MAX_GATHERED_ROWS = 65536

# Measured on one H100 80GB HBM3 by bench_lu_steps, in ms at these heights.
HEIGHTS = (8192, 16384, 32768, 65536, 90112)
WHOLE_PANEL = (3.49, 4.10, 5.87, 7.20, 8.17)
WHOLE_PANEL_UNDER_GEMM = (6.74, 7.60, 15.20, 16.32, 16.55)
PANEL_BY_COLUMN = (14.64, 15.88, 17.24, 19.77, 22.37)
SETUP = (0.33, 0.39, 0.49, 0.67, 0.83)
ROWS_OF_U = (0.43, 0.88, 1.69, 3.15, 4.19)
DGEMM_FLOPS = 52.1e12


@dataclass(frozen=True)
class Link:
    bytes_per_second: float
    collective_seconds: float

    def rows(self, count: float) -> float:
        """Seconds to move `count` rows of NB doubles."""
        return self.collective_seconds + 8 * NB * count / self.bytes_per_second


# 80% of the published rates in one direction: NVLink 4, and a 400 Gb/s adapter for each GPU. The latencies are assumed.
NVLINK = Link(0.8 * 450e9, 10e-6)
NETWORK = Link(0.8 * 50e9, 30e-6)


def seconds_at(table: tuple[float, ...], height: float) -> float:
    """Interpolates a row of measurements, and extends its first and last segments."""
    i = min(max(sum(h <= height for h in HEIGHTS), 1), len(HEIGHTS) - 1)
    slope = (table[i] - table[i - 1]) / (HEIGHTS[i] - HEIGHTS[i - 1])
    return 1e-3 * max(0.0, table[i] + slope * (height - HEIGHTS[i]))


@dataclass(frozen=True)
class Machine:
    p: int
    q: int
    network: Link = NETWORK

    def link_spanning(self, ranks: int) -> Link:
        return NVLINK if ranks <= GPUS_PER_NODE else self.network

    def step_seconds(self, blocks: int) -> float:
        """One step on the fullest rank, with `blocks` block rows and columns left after it."""
        column, row = self.link_spanning(self.p), self.link_spanning(self.p * self.q)
        height = NB * blocks
        m, n = NB * math.ceil(blocks / self.p), NB * math.ceil(blocks / self.q)
        gemm = 2 * m * n * NB / DGEMM_FLOPS
        local = seconds_at(SETUP, m) + seconds_at(ROWS_OF_U, n)
        # An all-reduce and a broadcast down the column, for each half; one broadcast along the row.
        half_exchange = (2 * (self.p - 1) / self.p + 1) * column.rows(n / 2) if self.p > 1 else 0
        broadcast = row.rows(m) if self.q > 1 else 0
        if self.p == 1 or height <= MAX_GATHERED_ROWS:
            panel = seconds_at(WHOLE_PANEL, height)
            moves = 2 * column.rows(height - m) if self.p > 1 else 0
            slowed = min(seconds_at(WHOLE_PANEL_UNDER_GEMM, height), panel + gemm)
            panel_ready = half_exchange + moves + slowed
        else:
            panel = seconds_at(PANEL_BY_COLUMN, m) + NB * column.collective_seconds
            panel_ready = max(gemm / 2, half_exchange) + panel
        # The panel delays the GEMM by its own duration, on one process column in Q.
        busy = gemm + panel / self.q
        return local + max(busy, max(panel_ready + broadcast, gemm / 2) + half_exchange)

    def seconds(self, n: int) -> float:
        return sum(self.step_seconds(blocks) for blocks in range(n // NB))

    def tflops_per_gpu(self, n: int) -> float:
        return 2 / 3 * n**3 / self.seconds(n) / (self.p * self.q) / 1e12


def main() -> None:
    slow_network = Link(NETWORK.bytes_per_second / 2, 2 * NETWORK.collective_seconds)
    print("| GPUs | Grid | N | Seconds | TFLOPS per GPU | With a network half as fast |\n|---|---|---|---|---|---|")
    for p, q in ((1, 1), (2, 4), (4, 4), (4, 8), (8, 8), (8, 16), (16, 16), (16, 32), (32, 32)):
        n = int(ROWS_PER_GPU * math.sqrt(p * q)) // NB * NB
        machine = Machine(p, q)
        print(
            f"| {p * q} | {p}×{q} | {n:,} | {machine.seconds(n):.1f} | {machine.tflops_per_gpu(n):.1f} "
            f"| {Machine(p, q, slow_network).tflops_per_gpu(n):.1f} |"
        )


if __name__ == "__main__":
    main()
