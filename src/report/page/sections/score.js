// score: predicted Hamiltonians against true ones.
import { counted, joined, number, plain, quantity } from "../format.js";
import { chart } from "../plots/chart.js";
import { numberColumn, table, textColumn } from "../table.js";
import { entriesOf, groupBy, list, rowsOf, unique } from "../values.js";
import { chooser, disclosure, facts, grid, heading, note, tiles } from "../widgets.js";
import { engineCharts, methodName, moleculeProgress } from "./dft.js";

const COMPARISONS = new Map([
  ["pred-gt", "prediction against truth"],
  ["pred-calc", "prediction against a fresh SCF"],
  ["gt-calc", "truth against a fresh SCF"],
]);

/** A similarity has no unit, and differs from 1 only in its later digits. */
const errorText = (value, row) => number(value, row.unit ? 3 : 6);

function errorHistogram(row) {
  const edges = list(row.histogram?.edges);
  const points = list(row.histogram?.counts).map((count, bin) => {
    const tip = `${counted(count, "molecule")} from ${errorText(edges[bin], row)} to ${errorText(edges[bin + 1], row)}`;
    return { x0: edges[bin], x: edges[bin + 1], y0: 0, y: count, tip };
  });
  const x = { label: row.unit ? `Error, ${row.unit}` : "1 is best", tight: true, leastSpan: 0 };
  const options = { title: plain(row.quantity), remark: `Mean ${joined([errorText(row.mean, row), row.unit], " ")}` };
  return chart({ ...options, height: 170, x, y: { label: "molecules", zero: true, whole: true } }, [{
    kind: "bars",
    points,
  }]);
}

function errorBlock(rows) {
  const column = (title, key) => numberColumn(title, (row) => row[key], errorText);
  const columns = [
    textColumn("Quantity", (row) => row.quantity),
    textColumn("Unit", (row) => row.unit),
    ...[["Mean", "mean"], ["Least", "min"], ["Median", "median"], ["p90", "p90"], ["p99", "p99"], ["Greatest", "max"]]
      .map(([title, key]) => column(title, key)),
    numberColumn("Molecules", (row) => row.count),
  ];
  return [table(columns, rows), grid(rows.filter((row) => row.count > 1).map(errorHistogram))];
}

function worstTable(rows) {
  return rows.length > 0 && [
    heading("The largest energy errors"),
    table([
      textColumn("Molecule", (row) => row.name),
      textColumn("Formula", (row) => row.formula),
      numberColumn("Energy, meV", (row) => row.energy_mev),
      numberColumn("Forces, meV/Å", (row) => row.forces_mev_per_angstrom),
      numberColumn("Hamiltonian, meV", (row) => row.hamiltonian_mev),
      numberColumn("Gap, meV", (row) => row.gap_mev),
    ], rows),
  ];
}

function scoreFigures(score) {
  const errors = rowsOf(score.errors).filter((row) => row.comparison === "pred-gt").map((row) => ({
    name: row.unit ? `${plain(row.quantity)} error` : plain(row.quantity),
    value: row.mean,
    unit: row.unit,
    note: `mean of ${counted(row.count, "molecule")}`,
    isCost: Boolean(row.unit),
    isHeadline: ["Hamiltonian", "Energy", "Forces"].includes(row.quantity),
  }));
  return [...errors, ...scoreCounts(score)];
}

function scoreCounts(score) {
  const cycles = score.scf_cycles;
  const cached = score.fresh_scf_cached > 0 && `${counted(score.fresh_scf_cached, "SCF")} from the cache`;
  return [
    { name: "Molecules scored", value: score.scored, note: `of ${number(score.molecules)}`, isCount: true },
    { name: "Scoring throughput", value: score.molecules_per_second, unit: "molecules/s", note: cached, size: cached },
    {
      name: "SCF cycles saved",
      value: cycles?.saved,
      note: `${quantity(cycles?.from_prediction, "")} in place of ${quantity(cycles?.from_guess, "")}`,
    },
  ];
}

export const scoreSection = {
  key: "score",
  title: "Scoring",
  findings(score) {
    const first = rowsOf(score.failures)[0];
    const text = `${number(score.error_count)} of ${counted(score.molecules, "molecule")} could not be scored.` +
      (first ? ` The first is ${plain(first.name)}: ${plain(first.message)}` : "");
    return score.error_count > 0 ? [{ status: "fail", test: "scoring", ranks: [], text }] : [];
  },
  figures: scoreFigures,
  draw(score, run) {
    const comparisons = groupBy(rowsOf(score.errors), (row) => plain(row.comparison)),
      failures = rowsOf(score.failures);
    const names = comparisons.map(([key]) => COMPARISONS.get(key) ?? key);
    return [
      score.pred &&
      note(joined([unique([score.pred, score.gt]).map(plain).join(" against "), methodName(score.method)])),
      moleculeProgress(score, run),
      tiles(scoreCounts(score)),
      names.length > 0 && chooser("Errors of", run.label, names, 0, (index) => errorBlock(comparisons[index][1])),
      worstTable(rowsOf(score.worst)),
      failures.length > 0 && heading("Not scored"),
      table([textColumn("Molecule", (row) => row.name), textColumn("Why", (row) => row.message)], failures),
      disclosure("Method and time", `score ${run.label}`, () => [
        grid(engineCharts(score.ranks, run)),
        facts(entriesOf(score.method)),
      ]),
    ];
  },
};
