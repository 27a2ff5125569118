// A plot of series against two axes.
import { html, svg, withTooltip } from "../dom.js";
import { capital, joined, quantity, shortened } from "../format.js";
import { greatest, isNumber, least, minBy, unique } from "../values.js";
import { isFlagged } from "../widgets.js";
import { isLogarithmic, makeAxis } from "./axes.js";
import { figure } from "./figure.js";
import { legendEntry, seriesLegend, seriesMarks, seriesStyle, statusMark } from "./marks.js";

export const CHARACTER_WIDTH = 7;

function chartFrame(options, extents, width) {
  const height = options.height ?? 230, top = 10, bottom = height - 38, right = width - 18;
  const ends = (key) => extents.flatMap((extent) => extent[key]);
  const y = makeAxis(options.y, least(ends("y")), greatest(ends("y")), (bottom - top) / 36);
  const left = 28 + CHARACTER_WIDTH * greatest(y.ticks.map((tick) => y.text(tick).length));
  const x = makeAxis(options.x, least(ends("x")), greatest(ends("x")), (right - left) / 62);
  const tenths = (pixel) => Math.round(10 * pixel) / 10;
  const xAt = (value) => tenths(left + x.share(value) * (right - left));
  const yAt = (value) => tenths(bottom - y.share(value) * (bottom - top));
  return { height, top, bottom, left, right, x, y, xAt, yAt };
}

function frameMarks({ height, top, bottom, left, right, x, y, xAt, yAt }) {
  return [
    y.ticks.map((tick) => [
      svg("path", { class: "gridline", d: `M${left},${yAt(tick)}H${right}` }),
      svg("text", { x: left - 6, y: yAt(tick) + 4, "text-anchor": "end" }, y.text(tick)),
    ]),
    x.ticks.map((tick) => [
      svg("path", { class: "axis", d: `M${xAt(tick)},${bottom}v4` }),
      svg("text", { x: xAt(tick), y: bottom + 17, "text-anchor": "middle" }, x.text(tick)),
    ]),
    svg("path", { class: "axis", d: `M${left},${bottom}H${right}` }),
    svg("text", { class: "label", x: (left + right) / 2, y: height - 4 }, x.label),
    svg("text", { class: "label", transform: `translate(12,${(top + bottom) / 2}) rotate(-90)` }, y.label),
  ];
}

/** The names of the first flagged points, as far as they do not cover each other. */
function flagLabels(flagged, { left, right }) {
  const MOST_LABELS = 4, placed = [];
  for (const { x, y, point } of flagged.filter(({ point }) => point.name)) {
    const text = shortened(point.name, 24), length = CHARACTER_WIDTH * text.length;
    const start = x + 9 + length <= right ? x + 9 : Math.max(left, x - 9 - length);
    const covers = (otherStart, otherEnd, otherY) =>
      Math.abs(otherY - y) < 13 && otherStart < start + length && start < otherEnd;
    const isFree = !placed.some((other) => covers(other.start, other.start + other.length, other.y)) &&
      !flagged.some((other) => covers(other.x - 4, other.x + 4, other.y));
    if (isFree && placed.push({ text, start, length, y, onRight: start > x }) === MOST_LABELS) break;
  }
  return placed.map(({ text, start, length, y, onRight }) =>
    svg("text", {
      class: "name",
      x: onRight ? start : start + length,
      y: y + 4,
      "text-anchor": onRight ? "start" : "end",
    }, text)
  );
}

function drawChart(options, allSeries, width, extents) {
  const frame = chartFrame(options, extents, width), { xAt, yAt } = frame;
  const drawn = allSeries.map((series) => {
    const pixel = (point) => ({
      x: xAt(point.x),
      y: yAt(point.y),
      x0: xAt(point.x0),
      y0: yAt(point.y0),
      point,
      series,
    });
    const across = () => [frame.left, frame.right].map((x) => ({ x, y: yAt(series.level) }));
    return { series, pixels: isNumber(series.level) ? across() : series.points.map(pixel) };
  });
  const data = drawn.filter(({ series }) => series.kind !== "rule").flatMap(({ pixels }) => pixels);
  const flagged = data.filter(({ point }) => isFlagged(point.status));
  const picture = svg(
    "svg",
    { width, height: frame.height, viewBox: `0 0 ${width} ${frame.height}` },
    frameMarks(frame),
    drawn.map(({ series, pixels }) => seriesMarks(series, pixels)),
    flagged.map(({ x, y, point }) => statusMark(point.status, x, y)),
    flagLabels(flagged, frame),
  );
  return withTooltip(picture, (x, y) => {
    const distance = (pixel) => Math.hypot(pixel.x - x, pixel.y - y), nearest = minBy(data, distance);
    if (!nearest || distance(nearest) > 40) return null;
    const { point, series } = nearest;
    return joined([series.name, point.name, point.tip ?? quantity(point.y, options.y.unit ?? options.y.label)], "\n");
  });
}

/**
 * Options: title, remark, wide, height, and the axes x and y as {label, kind, unit, zero}.
 * A series is {name, kind, style, points: [{x, y, name, tip, status}]}; a rule across the plot has `level` for points.
 * Null if there is nothing to plot.
 */
export function chart(options, givenSeries) {
  const fits = (axis, value) => isNumber(value) && Math.abs(value) < 1e100 && (value > 0 || !isLogarithmic(axis));
  const allSeries = givenSeries.filter(Boolean).map((series, index) => ({
    style: seriesStyle(index),
    ...series,
    points: (series.points ?? []).filter(({ x, y }) => fits(options.x, x) && fits(options.y, y)),
  })).filter((series) => series.points.length > 0 || fits(options.y, series.level));
  if (allSeries.every((series) => series.kind === "rule")) return null;

  const points = allSeries.flatMap((series) => series.points);
  const xs = points.flatMap(({ x, x0 }) => [x, x0]);
  const ys = [...points.flatMap(({ y, y0 }) => [y, y0]), ...allSeries.map((series) => series.level)];
  const extent = { x: [least(xs), greatest(xs)], y: [least(ys), greatest(ys)] };
  const legend = html(
    "div.legend",
    {},
    allSeries.filter((series) => series.name).map(seriesLegend),
    unique(points.map((point) => point.status)).filter(isFlagged)
      .map((status) => legendEntry(capital(status), statusMark(status, 13, 6))),
  );
  return figure(
    { ...options, unit: options.y.label, legend, extent },
    (width, extents) => drawChart(options, allSeries, width, extents),
  );
}
