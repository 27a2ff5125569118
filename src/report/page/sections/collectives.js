// nccl: sweeps of collectives.
import { bytes, joined, number, plain, quantity } from "../format.js";
import { chart } from "../plots/chart.js";
import { REFERENCE_STYLES } from "../plots/marks.js";
import { numberColumn, statusColumn, table, textColumn } from "../table.js";
import { greatest, groupBy, isNumber, list, maxBy, median, rowsOf, sum, unique } from "../values.js";
import { chooser, disclosure, grid, note } from "../widgets.js";

const preferring = (rows, isWanted) => rows.some(isWanted) ? rows.filter(isWanted) : rows;

/** A sweep for each collective, type, operation and group size, with the median of each size out of place. */
export function sweepsOf(givenRows) {
  const rows = rowsOf(givenRows);
  const variant = (row) =>
    joined([
      row.type !== "float" && row.type,
      !["sum", "none"].includes(row.op) && row.op,
      row.root > 0 && `root ${row.root}`,
    ], " ");
  const hasGroups = unique(rows.map((row) => row.group_size)).length > 1;
  const nameOf = (row) =>
    joined([plain(row.collective), variant(row), hasGroups && `on ${plain(row.group_size)}`], " ");
  return groupBy(rows, nameOf).map(([name, all]) => {
    // A size too small to give each rank a block becomes 0 bytes, and its time is no latency.
    const timed = preferring(preferring(all, (row) => !row.in_place), (row) => row.bytes > 0);
    const sizes = groupBy(timed, (row) => row.bytes).map(([size, repeats]) => {
      const middle = (key) => median(repeats.map((row) => row[key]));
      return { size, busbw: middle("busbw"), algbw: middle("algbw"), time: middle("time_us"), p99: middle("p99_us") };
    }).sort((a, b) => a.size - b.size);
    const wrong = all.some((row) => isNumber(row.wrong)) ? sum(all.map((row) => row.wrong)) : null;
    return { name, all, sizes, wrong, peak: maxBy(sizes, (size) => size.busbw) };
  });
}

/** On one rank nothing crosses a bus. */
const usesBus = (sweeps) => sweeps.some(({ all }) => all.some((row) => row.group_size !== 1));

export function sweepSeries({ name, sizes }, key, unit) {
  const point = (row) => ({ x: row.size, y: row[key], tip: `${quantity(row[key], unit)} at ${bytes(row.size)}` });
  return { name, points: sizes.map(point) };
}

export function bandwidthChart(title, series) {
  return chart(
    { title, height: 270, x: { kind: "bytes", label: "Message size" }, y: { label: "GB/s", zero: true } },
    series,
  );
}

function sweepCharts(sweeps, run) {
  const level = usesBus(sweeps) && run.nodes.length === 1 && run.specification?.nvlink_gbs;
  const nvlink = level &&
    { name: `NVLink, ${number(level)} each way`, kind: "rule", style: REFERENCE_STYLES.specification, level };
  const [title, key] = usesBus(sweeps) ? ["Bus bandwidth", "busbw"] : ["Algorithm bandwidth", "algbw"];
  const axes = { x: { kind: "bytes", label: "Message size" }, y: { kind: "log", label: "µs" } };
  return grid(
    bandwidthChart(title, [...sweeps.map((sweep) => sweepSeries(sweep, key, "GB/s")), nvlink]),
    chart(
      { title: "Time of one operation", height: 270, ...axes },
      sweeps.map((sweep) => sweepSeries(sweep, "time", "µs")),
    ),
  );
}

function sweepTable(sweeps) {
  const peakOf = (sweep) => usesBus([sweep]) ? sweep.peak : undefined;
  return table([
    statusColumn((sweep) => sweep.wrong === null ? "skipped" : sweep.wrong === 0, "Data check"),
    textColumn("Collective", (sweep) => sweep.name),
    numberColumn("Ranks", (sweep) => sweep.all[0].group_size),
    numberColumn("Peak busbw, GB/s", (sweep) => peakOf(sweep)?.busbw),
    numberColumn("At", (sweep) => peakOf(sweep)?.size, bytes),
    numberColumn("Latency, µs", (sweep) => sweep.sizes[0].time),
    numberColumn("p99, µs", (sweep) => sweep.sizes[0].p99),
    numberColumn("At", (sweep) => sweep.sizes[0].size, bytes),
  ], sweeps);
}

function sizeTable(sweeps, run) {
  const slowest = ({ rank_time_us: times }) => list(times).length > 1 ? times.indexOf(greatest(times)) : null;
  return table(
    [
      textColumn("Collective", (row) => row.name),
      numberColumn("Size", (row) => row.bytes, bytes),
      textColumn("In place", (row) => row.in_place),
      numberColumn("Time, µs", (row) => row.time_us),
      numberColumn("p99, µs", (row) => row.p99_us),
      numberColumn("algbw, GB/s", (row) => row.algbw),
      numberColumn("busbw, GB/s", (row) => row.busbw),
      numberColumn("Wrong values", (row) => row.wrong),
      textColumn("Slowest", slowest, (rank) => run.rankName(rank)),
    ],
    sweeps.flatMap(({ name, all }) => all.map((row) => ({ ...row, name }))),
    64,
  );
}

export const collectiveSection = {
  key: "nccl",
  title: "Collectives",
  findings: (rows) =>
    sweepsOf(rows).filter((sweep) => sweep.wrong > 0).map(({ name, all, wrong }) => ({
      status: "fail",
      test: name,
      ranks: unique(all.flatMap((row) => list(row.wrong_ranks))),
      text: `Received ${number(wrong)} wrong values, first at ${bytes(all.find((row) => row.wrong > 0).bytes)}. ` +
        "The sender or a link may be at fault; assay nccl --pairs looks for the source.",
    })),
  figures: (rows) =>
    sweepsOf(rows).flatMap((sweep, index) => {
      const [first, last] = [sweep.sizes[0], sweep.sizes.at(-1)];
      const [what, value] = usesBus([sweep]) ? ["bus bandwidth", last.busbw] : ["algorithm bandwidth", last.algbw];
      return [
        {
          name: `${sweep.name} ${what} at ${bytes(last.size)}`,
          value,
          unit: "GB/s",
          isHeadline: index === 0 && usesBus([sweep]),
        },
        { name: `${sweep.name} time at ${bytes(first.size)}`, value: first.time, unit: "µs", isCost: true },
      ];
    }),
  draw(rows, run) {
    const MOST_LINES = 9, sweeps = sweepsOf(rows);
    const pages = groupBy(sweeps, (sweep) => Math.floor(sweeps.indexOf(sweep) / MOST_LINES)).map(([, page]) => page);
    const names = pages.map((page) => unique([page[0].name, page.at(-1).name]).join(" to "));
    return [
      !usesBus(sweeps) && note("With one rank nothing crosses a link: these are copies within one device."),
      sweepTable(sweeps),
      chooser("Plot", run.label, names, 0, (index) => sweepCharts(pages[index] ?? [], run)),
      disclosure("Every size", run.label, () => sizeTable(sweeps, run)),
    ];
  },
};
