// The top of the page: the verdict, the culprits and the map of the machine.
import { html } from "./dom.js";
import { counted, duration, joined, moment, number, plain, quantity, signedPercent, some } from "./format.js";
import { numberColumn, statusColumn, table, textColumn } from "./table.js";
import { groupBy, isNumber, list, ratio, rowsOf, unique } from "./values.js";
import { badge, heading, isFlagged, note, severityOf, signOf, tiles, withDetail } from "./widgets.js";

const whereOf = (finding, run) => finding.where ? plain(finding.where) : run.partName(finding.ranks);

/** "n17 GPU 5, n90 and 2 more", of the worst status only. */
export function culpritText(run) {
  const worst = run.findings.filter(({ status }) => status === run.findings[0].status && status !== "note");
  return some(unique(worst.map((finding) => whereOf(finding, run) || finding.test)), 4);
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

export function verdictBanner(run, isOneOfSeveral) {
  const { status, word, reason } = run.verdict, culprits = culpritText(run);
  const isOnCpu = run.ranks.length > 0 && !run.onGpus;
  return html(
    `div.verdict.${status}`,
    {},
    isOneOfSeveral && runTag(run),
    html("h1", {}, html("span.sign", { "aria-hidden": "true" }, signOf(status)), html("span.word", {}, word)),
    culprits && html("p.culprits", {}, culprits),
    reason && html("p", {}, reason),
    isOnCpu && html("p", {}, "This ran on the CPU backend, so it says nothing about any GPU."),
    html("p.remark", {}, runFacts(run)),
  );
}

export const runTag = (run) => html("p.run", {}, html("b", {}, run.label), run.file);

function findingTable(run) {
  const where = (finding) => whereOf(finding, run);
  const measured = (value, { unit, expected }) =>
    withDetail(quantity(value, unit), isNumber(expected) && signedPercent(ratio(value - expected, expected)));
  const link = (test, { section }) => section ? html("a", { href: `#${section}` }, test) : test;
  return table(
    [
      statusColumn((finding) => finding.status),
      textColumn("Where", where, (text, finding) => withDetail(html("b", {}, text), run.identity(finding.ranks))),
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
  const counts = groupBy(run.ranks, statusOfRank).sort(([a], [b]) => severityOf(b) - severityOf(a))
    .map(([status, ranks]) =>
      badge(status, `${number(ranks.length)} ${status === "skipped" ? "without a finding" : status}`)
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

export function runOverview(run) {
  const headlines = run.figures.filter((figure) => figure.isHeadline).slice(0, 6);
  return [html("div.findings", {}, findingTable(run)), warningList(run), tiles(headlines), fleetMap(run)];
}
