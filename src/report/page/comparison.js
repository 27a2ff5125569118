// Several runs: their list, their figures side by side, and scaling from run to run.
import { html } from "./dom.js";
import { moment, number, plain, signedPercent } from "./format.js";
import { culpritText, runTag } from "./overview.js";
import { bandwidthChart, sweepSeries, sweepsOf } from "./sections/collectives.js";
import { bestSolves } from "./sections/lu.js";
import { drawScaling } from "./sections/scaling.js";
import { numberColumn, table, textColumn } from "./table.js";
import { groupBy, minBy, ratio, unique } from "./values.js";
import { badge, grid, note, severityOf } from "./widgets.js";

export function runTable(runs) {
  return table([
    textColumn(
      "Verdict",
      (run) => -severityOf(run.verdict.status),
      (_, run) => badge(run.verdict.status, run.verdict.word),
    ),
    textColumn("Run", (run) => run.file, (_, run) => runTag(run)),
    textColumn("Culprits", culpritText),
    textColumn("Command", (run) => run.result.command),
    textColumn("Machine", (run) => run.machine()),
    textColumn("Started", (run) => run.result.started, moment),
  ], [...runs].sort((a, b) => severityOf(b.verdict.status) - severityOf(a.verdict.status)));
}

function changeBadge(change, { isCost, isCount }) {
  const NOTABLE = 0.05;
  if (isCount || Math.abs(change) < NOTABLE) return signedPercent(change);
  const isBetter = (change < 0) === Boolean(isCost);
  return badge(isBetter ? "pass" : "warn", `${signedPercent(change)} ${isBetter ? "better" : "worse"}`);
}

function figureComparison(first, second) {
  const keyOf = ({ name, unit }) => `${name.replace(/, median$/, "")} ${unit}`;
  const others = new Map(second.figures.map((figure) => [keyOf(figure), figure]));
  const rows = first.figures.filter((figure) => others.has(keyOf(figure)))
    .map((figure) => ({ ...figure, other: others.get(keyOf(figure)).value }));
  return table(
    [
      textColumn("Figure", (row) => row.name),
      numberColumn(first.label, (row) => row.value, (value) => html("b", {}, number(value, 4))),
      numberColumn(second.label, (row) => row.other, (value) => html("b", {}, number(value, 4))),
      textColumn("Unit", (row) => row.unit),
      numberColumn(
        `${second.label} against ${first.label}`,
        (row) => ratio(row.other - row.value, Math.abs(row.value)),
        changeBadge,
      ),
    ],
    rows,
    40,
  );
}

function sweepOverlays(pair) {
  const sweeps = pair.flatMap((run) => sweepsOf(run.result.nccl).map((sweep) => ({ ...sweep, run })));
  return groupBy(sweeps.filter((sweep) => sweep.peak?.busbw > 0), (sweep) => sweep.name)
    .filter(([, both]) => both.length === 2).slice(0, 9).map(([name, both]) => {
      const series = both.map((sweep) => sweepSeries({ ...sweep, name: `run ${sweep.run.label}` }, "busbw", "GB/s"));
      return bandwidthChart(`Bus bandwidth of ${name}`, series);
    });
}

/** Null if the two have no figure in common. */
export function pairComparison(first, second) {
  const figures = figureComparison(first, second);
  const isAlike = first.ranks.length === second.ranks.length;
  return figures && [
    !isAlike && note("The runs differ in their number of ranks."),
    figures,
    grid(sweepOverlays([first, second])),
  ];
}

function scalingRows(run) {
  const common = { nodes: run.nodes.length, ranks: run.ranks.length };
  const solves = bestSolves(run.result.hpl).map(({ precision, n, gflops, p, q, passed }) => (
    {
      ...common,
      workload: precision === "mixed" ? "hpl-mxp" : "hpl",
      n,
      gflops,
      gflops_per_gpu: ratio(gflops, p * q),
      passed,
    }
  ));
  const sweeps = sweepsOf(run.result.nccl).flatMap(({ name, sizes, wrong }) =>
    sizes.slice(-4).map(({ size, busbw }) => ({ ...common, workload: plain(name), bytes: size, busbw, passed: !wrong }))
  );
  return [...solves, ...sweeps];
}

/** As within a plan, a collective's base is the fewest nodes that use the network. Null without two node counts. */
export function scalingAcross(runs) {
  const curves = groupBy(runs.flatMap(scalingRows), (row) => `${row.workload} ${row.bytes}`)
    .map(([, rows]) => rows).filter((rows) => unique(rows.map((row) => row.nodes)).length > 1);
  const rate = (row) => row?.gflops_per_gpu ?? row?.busbw;
  const rows = curves.flatMap((curve) => {
    const comparable = curve.filter((row) => !row.bytes || row.nodes > 1), base = minBy(comparable, (row) => row.nodes);
    return curve.map((row) => ({ ...row, efficiency: comparable.includes(row) ? ratio(rate(row), rate(base)) : null }));
  });
  return rows.length > 0 ? drawScaling(rows, runs[0].noun, "across") : null;
}
