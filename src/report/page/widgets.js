// The small parts that all sections use.
import { html, refill } from "./dom.js";
import { MISSING, number, percent, plain } from "./format.js";
import { recall, remember } from "./memory.js";
import { drawPlots } from "./plots/figure.js";
import { greatest, isNumber, ratio } from "./values.js";

/** Each status has a sign and a word, so that none depends on colour. */
const STATUSES = new Map([
  ["fail", { sign: "✕", word: "Fail", severity: 5 }],
  ["stopped", { sign: "■", word: "Unfinished", severity: 4 }],
  ["warn", { sign: "▲", word: "Warn", severity: 3 }],
  ["note", { sign: "◆", word: "Note", severity: 2 }],
  ["running", { sign: "►", word: "Running", severity: 1 }],
  ["pass", { sign: "✓", word: "Pass", severity: 0 }],
  ["skipped", { sign: "–", word: "Skipped", severity: -1 }],
  ["unknown", { sign: "?", word: "Unknown", severity: 1 }],
]);
const STATUS_ALIASES = new Map([["passed", "pass"], ["failed", "fail"], ["interrupted", "stopped"]]);

/** From a verdict, a step's status or a flag `passed`. */
export function statusOf(value) {
  if (typeof value === "boolean") return value ? "pass" : "fail";
  return STATUSES.has(value) ? value : STATUS_ALIASES.get(value) ?? "unknown";
}

export const signOf = (status) => STATUSES.get(statusOf(status)).sign;
export const severityOf = (status) => STATUSES.get(statusOf(status)).severity;
export const isFlagged = (status) => ["fail", "warn", "note"].includes(statusOf(status));

export function badge(status, word = STATUSES.get(statusOf(status)).word) {
  return html(`span.badge.${statusOf(status)}`, {}, `${signOf(status)} ${word}`);
}

export const note = (...text) => html("p.remark", {}, text);
export const heading = (...text) => html("h3", {}, text);
export const grid = (...figures) => html("div.grid", {}, figures);
export const withDetail = (main, detail) => [main, detail && html("small", {}, detail)];

/** A share of 1 fills the track. */
export function bar(share, text = percent(share)) {
  if (!isNumber(share)) return MISSING;
  const fill = html("span", { style: `width:${100 * Math.max(0, Math.min(1, share))}%` });
  return html("span.bar", {}, html("span.track", {}, fill), html("span.amount", {}, text));
}

/** Rows of [name, value, text], scaled to the greatest. */
export function barList(title, rows, remark = "") {
  const most = greatest(rows.map(([, value]) => value));
  const line = ([name, value, text]) => [html("span", {}, name), bar(ratio(value, most), text)];
  const caption = html("figcaption", {}, withDetail(title, remark));
  return most > 0 && html("figure", {}, caption, html("div.bars", {}, rows.map(line)));
}

/** Large figures: {name, value, unit, note}. */
export function tiles(figures) {
  const tile = (figure) =>
    html(
      "div.tile",
      {},
      html("span.name", {}, figure.name),
      html("span.value", {}, number(figure.value), figure.unit && html("span.unit", {}, ` ${figure.unit}`)),
      figure.note && html("small", {}, figure.note),
    );
  const known = figures.filter((figure) => isNumber(figure.value));
  return known.length > 0 && html("div.tiles", {}, known.map(tile));
}

export function facts(pairs) {
  const known = pairs.filter(([, value]) => value !== undefined && value !== null && value !== "");
  return html("dl", {}, known.map(([name, value]) => [html("dt", {}, name), html("dd", {}, plain(value))]));
}

/** Its content is built when it is first opened. `key` tells it from others of the same title after a reload. */
export function disclosure(title, key, build) {
  const name = `open ${key} ${title}`, body = html("div");
  const details = html("details", {}, html("summary", {}, title), body);
  const fill = () => {
    if (details.open && !body.hasChildNodes()) refill(body, build());
  };
  details.open = recall(name) ?? false;
  fill();
  details.addEventListener("toggle", () => {
    remember(name, details.open);
    fill();
    drawPlots();
  });
  return details;
}

/** A list to pick from, followed by `build(index)` of the choice. */
export function chooser(label, key, names, first, build) {
  const body = html("div"), name = `choice ${key} ${label}`;
  const select = html("select", {}, names.map((text) => html("option", {}, text)));
  const recalled = names.indexOf(recall(name));
  select.selectedIndex = recalled >= 0 ? recalled : first;
  refill(body, build(select.selectedIndex));
  select.addEventListener("change", () => {
    remember(name, names[select.selectedIndex]);
    refill(body, build(select.selectedIndex));
    drawPlots();
  });
  return html("div", {}, names.length > 1 && html("label", {}, `${label} `, select), body);
}
