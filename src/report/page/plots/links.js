// The bandwidths of pairs of ranks as heat maps: rank by rank for a few, node by node for many.
import { joined, number, percent, quantity } from "../format.js";
import { groupBy, isNumber, list, median, minBy, ratio } from "../values.js";
import { heatMap } from "./heat_map.js";

/** Adds to each {a, b, bandwidth, typical, least, wrong} its places and how it compares. */
export function judgedLinks(run, givenLinks) {
  const links = givenLinks.filter(({ a, b }) => run.places.has(a) && run.places.has(b)).map((link) => {
    const [from, to] = [run.places.get(link.a), run.places.get(link.b)];
    const { a, b, bandwidth, typical, least, wrong, measurements } = link, isInside = from.node === to.node;
    const verdict = {
      expected: 0,
      share: 0,
      isWrong: wrong > 0,
      isBad: wrong > 0 || (isNumber(least) && bandwidth < least),
    };
    return { a, b, bandwidth, typical, least, wrong, measurements, from, to, isInside, ...verdict };
  });
  for (const [, kind] of groupBy(links, (link) => link.isInside)) {
    const usual = median(kind.map((link) => link.bandwidth));
    for (const link of kind) {
      link.expected = Math.max(link.typical ?? usual, link.least ?? 0);
      link.share = ratio(link.bandwidth, link.expected);
    }
  }
  return links;
}

/** Where the result gives no limits, a slow pair is one that a finding covers and that is a tenth below its peers. */
export function markAccused(links, findings) {
  const accused = new Set(findings.flatMap((finding) => list(finding.ranks)));
  for (const link of links) link.isBad ||= (accused.has(link.a) || accused.has(link.b)) && link.share < 0.9;
}

function linkCell(run, link, row, column) {
  const describe = () =>
    joined([
      `${run.rankName(link.a)} ↔ ${run.rankName(link.b)}`,
      `${quantity(link.bandwidth, "GB/s")}, ${percent(link.share)} of ${number(link.expected)}`,
      link.isWrong && "wrong data",
    ], "\n");
  return { row, column, value: link.bandwidth, share: link.share, isBad: link.isBad, isWrong: link.isWrong, describe };
}

const mirroredCells = (run, link, i, j) => [linkCell(run, link, i, j), linkCell(run, link, j, i)];

function rankMap(run, links) {
  const index = new Map(run.ranks.map(({ rank }, at) => [rank, at]));
  const names = run.ranks.map(({ rank }) => String(rank));
  const options = { title: "Pairs of ranks", remark: "GB/s each way", wide: names.length > 8 };
  const cells = links.flatMap((link) => mirroredCells(run, link, index.get(link.a), index.get(link.b)));
  return heatMap({ ...options, rows: names, columns: names, rowLabel: "Rank", columnLabel: "Rank" }, cells);
}

function networkMap(run, links, hosts) {
  const cells = groupBy(links, ({ from, to }) => `${from.node} ${to.node}`).flatMap(([, rails]) => {
    const worst = rails.find((link) => link.isWrong) ?? minBy(rails, (link) => link.share) ?? rails[0];
    return mirroredCells(run, worst, worst.from.node, worst.to.node);
  });
  const options = { title: "Between nodes", remark: "The slowest rail of each pair of nodes, in GB/s each way" };
  return heatMap({ ...options, rows: hosts, columns: hosts, rowLabel: "Node", columnLabel: "Node" }, cells);
}

function interiorMap(run, links, hosts) {
  const pairs = groupBy(links, ({ from, to }) => `${from.slot}–${to.slot}`)
    .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  const cells = pairs.flatMap(([, members], row) => members.map((link) => linkCell(run, link, row, link.from.node)));
  const options = { title: "Inside nodes", remark: "Each pair within each node, in GB/s each way" };
  const rows = pairs.map(([name]) => name);
  return heatMap({ ...options, rows, columns: hosts, rowLabel: `Pair of ${run.noun}s`, columnLabel: "Node" }, cells);
}

export function linkMaps(run, links) {
  const MOST_RANKS = 16, hosts = run.nodes.map((node) => node.host);
  if (run.ranks.length <= MOST_RANKS || hosts.length === 1) return rankMap(run, links);
  return [
    networkMap(run, links.filter((link) => !link.isInside), hosts),
    interiorMap(run, links.filter((link) => link.isInside), hosts),
  ];
}
