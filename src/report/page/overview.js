// The top of the page: the verdict, the culprits and the map of the machine.
import { html } from "./dom.js";
import {
  counted,
  duration,
  joined,
  moment,
  number,
  plain,
  quantity,
  shortened,
  signedPercent,
  some,
} from "./format.js";
import { moleculeProgress } from "./sections/dft.js";
import { numberColumn, statusColumn, table, textColumn } from "./table.js";
import { groupBy, isNumber, list, ratio, rowsOf, unique } from "./values.js";
import { badge, heading, isFlagged, note, severityOf, signOf, tiles, withDetail } from "./widgets.js";

const whereOf = (finding, run) => finding.where ? plain(finding.where) : run.partName(finding.ranks);

/** The parts and causes of the worst status: "n17 GPU 5 (gemm-fp16)", or the start of a finding that names no part. */
export function culpritLines(run) {
  const MOST_LINES = 4;
  const worst = run.findings.filter(({ status }) => status === run.findings[0].status && status !== "note");
  const lines = groupBy(worst, (finding) => whereOf(finding, run)).flatMap(([where, findings]) =>
    where
      ? [[where, some(unique(findings.map(({ test }) => test)), 3)]]
      : findings.map(({ test, text }) => [test, shortened(text.split("\n").slice(0, 2).join(": "), 140)])
  );
  const more = lines.length - MOST_LINES;
  return more > 1 ? [...lines.slice(0, MOST_LINES), [`and ${number(more)} more`, ""]] : lines;
}

export function runFacts(run) {
  const { command, started, seconds } = run.result;
  return joined([
    command && `assay ${plain(command)}`,
    run.machine(),
    started && moment(started),
    isNumber(seconds) && duration(seconds),
  ], " · ");
}

export function verdictBanner(run) {
  const { status, word, reason } = run.verdict, culprits = culpritLines(run);
  const isOnCpu = run.ranks.length > 0 && !run.onGpus;
  return html(
    `div.verdict.${status}`,
    {},
    !run.isAlone && runTag(run),
    html("h1", {}, html("span.sign", { "aria-hidden": "true" }, signOf(status)), html("span.word", {}, word)),
    culprits.map(([part, cause]) => html("p.culprit", {}, html("b", {}, part), cause && ` ${cause}`)),
    reason && html("p", {}, reason),
    run.result.running && [run.result.dft, run.result.score].map((set) => set && moleculeProgress(set, run)),
    isOnCpu && html("p", {}, "This ran on the CPU backend, so it says nothing about any GPU."),
    html("p.remark", {}, runFacts(run)),
  );
}

export const runTag = (run) => html("p.run", {}, html("b", {}, run.label), run.file);

function findingTable(run) {
  const where = (finding) => whereOf(finding, run);
  const measured = (value, { unit, expected }) =>
    withDetail(quantity(value, unit), isNumber(expected) && signedPercent(ratio(value - expected, expected)));
  const firsts = new Set(groupBy(run.findings, where).map(([, [first]]) => first));
  const part = (text, finding) => withDetail(html("b", {}, text), firsts.has(finding) && run.identity(finding.ranks));
  const link = (test, { section }) => section ? html("a", { href: `#${section}` }, test) : test;
  return table(
    [
      statusColumn((finding) => finding.status),
      textColumn("Where", where, part),
      textColumn("Test", (finding) => finding.test, link),
      textColumn("Finding", (finding) => finding.text),
      numberColumn("Measured", (finding) => finding.value, measured),
      numberColumn("Expected", (finding) => finding.expected, (value, { unit }) => quantity(value, unit)),
    ],
    run.findings,
    10,
  );
}

/** The worst status of each rank that a test of the hardware has judged. */
function rankStatuses(run) {
  const statuses = new Map();
  const worsen = (rank, status) => {
    if (!statuses.has(rank) || severityOf(status) > severityOf(statuses.get(rank))) statuses.set(rank, status);
  };
  for (const { data } of [...run.partsOf("check"), ...run.partsOf("burn")]) {
    for (const gpu of rowsOf(data.gpus)) worsen(gpu.rank, gpu.verdict);
  }
  for (const { status, ranks } of run.findings) ranks.forEach((rank) => worsen(rank, status));
  return statuses;
}

/** A square for each rank, grouped by node. */
function fleetMap(run) {
  const MOST_NODES = 160, statuses = rankStatuses(run);
  if (statuses.size === 0 || run.ranks.length < 2) return null;
  const statusOfRank = ({ rank }) =>
    ["fail", "warn", "note", "pass"].find((known) => known === statuses.get(rank)) ?? "skipped";
  const isSuspect = (node) => node.ranks.some((rank) => isFlagged(statusOfRank(rank)));
  const shown = run.nodes.length > MOST_NODES ? run.nodes.filter(isSuspect).slice(0, MOST_NODES) : run.nodes;
  const square = (rank) => {
    const status = statusOfRank(rank);
    return html(`span.${status}`, { title: run.rankName(rank.rank) }, status !== "skipped" && signOf(status));
  };
  const tile = (node) =>
    html(
      isSuspect(node) ? "div.suspect" : "div",
      {},
      html("small", { title: node.host }, node.host),
      node.ranks.map(square),
    );
  const soFar = ["passed", "failed"].includes(run.result.status) ? "" : " so far";
  const counts = groupBy(run.ranks, statusOfRank).sort(([a], [b]) => severityOf(b) - severityOf(a))
    .map(([status, ranks]) =>
      badge(status, `${number(ranks.length)} ${status === "skipped" ? "without a finding" : status}${soFar}`)
    );
  return [
    heading(`${counted(run.ranks.length, run.noun)} `, counts),
    shown.length < run.nodes.length &&
    note(`Of ${counted(run.nodes.length, "node")}, ${shown.length} with a finding are shown.`),
    html(run.nodes.length <= 8 ? "div.fleet.few" : "div.fleet", {}, shown.map(tile)),
  ];
}

function warningList(run) {
  const warnings = unique(list(run.result.warnings).map(plain));
  return table([textColumn("Warnings of the launch", (warning) => warning)], warnings, 5);
}

/** Each section's first headline, then the others while there is room. */
function headlineTiles(run) {
  const MOST_TILES = 5, all = run.figures.filter((figure) => figure.isHeadline);
  const firsts = groupBy(all, (figure) => figure.section).map(([, [first]]) => first);
  const chosen = unique([...firsts, ...all]).slice(0, Math.max(MOST_TILES, firsts.length));
  return tiles(all.filter((figure) => chosen.includes(figure)));
}

export function runOverview(run, withTiles = true) {
  return [
    html("div.findings", {}, findingTable(run)),
    warningList(run),
    withTiles && headlineTiles(run),
    fleetMap(run),
  ];
}
