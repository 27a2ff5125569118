// What the sensors said during check and burn, and the time lines of a burn-in.
import { duration, plain, span, words } from "../format.js";
import { REFERENCE_STYLES } from "../plots/marks.js";
import { timelineChart } from "../plots/timelines.js";
import { numberColumn, table, textColumn } from "../table.js";
import { entriesOf, list, median, rowsOf, times, zipColumns } from "../values.js";
import { grid, heading, note, withDetail } from "../widgets.js";
import { figureOwner, orderedTests } from "./health_tests.js";

export function telemetryTable(health, run) {
  const trouble = (row) => list(row.xids).length + (row.ecc_uncorrected ?? 0);
  const rows = rowsOf(health.telemetry).sort((a, b) =>
    trouble(b) - trouble(a) || b.throttled_seconds - a.throttled_seconds || b.ecc_corrected - a.ecc_corrected ||
    b.max_temperature_c - a.max_temperature_c
  );
  const reasons = (row) =>
    entriesOf(row.throttle_seconds).filter(([reason, seconds]) => reason !== "power_cap" && seconds > 0)
      .map(([reason]) => words(reason)).join(", ");
  return rows.length > 0 && [
    heading(rows.length > 1 ? "Sensors, worst GPU first" : "Sensors"),
    table(
      [
        textColumn("GPU", (row) => run.rankName(row.rank)),
        numberColumn("Hottest, °C", (row) => row.max_temperature_c),
        numberColumn("Mean power, W", (row) => row.mean_power_watts),
        numberColumn("Limit, W", (row) => row.power_limit_watts),
        numberColumn("Mean clock, MHz", (row) => row.mean_sm_clock_mhz),
        numberColumn(
          "Throttled",
          (row) => row.throttled_seconds,
          (seconds, row) => withDetail(duration(seconds), reasons(row)),
        ),
        numberColumn("ECC corrected", (row) => row.ecc_corrected),
        numberColumn("ECC uncorrected", (row) => row.ecc_uncorrected),
        textColumn("Xid", (row) => list(row.xids).join(", ")),
      ],
      rows,
      8,
    ),
  ];
}

function levelRule(name, style, values) {
  return { name: `${name} ${span(values)}`, kind: "rule", style, level: median(values) };
}

function sensorCharts(burn, run) {
  const verdicts = new Map(rowsOf(burn.gpus).map((gpu) => [gpu.rank, gpu.verdict]));
  const rows = rowsOf(burn.telemetry).map((row) => ({ ...row, samples: zipColumns(row.timeline, "seconds") }));
  const lines = (key, scale = 1) =>
    rows.map(({ rank, samples }) => ({
      name: run.rankName(rank),
      status: verdicts.get(rank),
      points: samples.map((sample) => ({ x: sample.seconds, y: times(sample[key], scale) })),
    }));
  const limit = levelRule("limit", REFERENCE_STYLES.specification, rows.map((row) => row.power_limit_watts));
  const wasThrottled = rows.some(({ samples }) => samples.some((sample) => sample.throttled > 0));
  return [
    timelineChart({ title: "Temperature", unit: "°C" }, lines("temperature_c")),
    timelineChart({ title: "Power", unit: "W", zero: true, rules: [limit] }, lines("power_watts")),
    timelineChart({ title: "Clock", unit: "MHz" }, lines("sm_clock_mhz")),
    wasThrottled && timelineChart({ title: "Time spent throttled", unit: "%", zero: true }, lines("throttled", 100)),
  ];
}

function loadChart(test, run, until) {
  const figures = rowsOf(test.figures);
  const lines = figures.map((figure) => ({
    name: figureOwner(test, figure, run),
    status: figure.verdict,
    points: zipColumns(figure.timeline, "seconds").map(({ seconds, value }) => ({ x: seconds, y: value })),
  }));
  const rules = ["expected", "floor"].map((key) =>
    levelRule(key, REFERENCE_STYLES[key], figures.map((row) => row[key]))
  );
  const noun = test.scope === "node" ? "node" : run.noun;
  return timelineChart({ title: `${plain(test.name)} over time`, unit: plain(test.unit), noun, rules, until }, lines);
}

export function burnTimelines(burn, run) {
  return [
    rowsOf(burn.telemetry).length === 0 && note("No sensor was read, so temperature, power and clocks are unknown."),
    grid(
      sensorCharts(burn, run),
      orderedTests(burn, run).map((test) => loadChart(test, run, burn.elapsed_seconds ?? 0)),
    ),
  ];
}
