// One quantity of many GPUs against time.
import { counted, duration, quantity } from "../format.js";
import { greatest, isNumber, least, maxBy, median } from "../values.js";
import { isFlagged, severityOf, signOf } from "../widgets.js";
import { chart } from "./chart.js";
import { seriesStyle } from "./marks.js";

/** The least, median and greatest of all lines, at the times of the longest. */
function envelope(lines) {
  const cursors = lines.map(() => 0);
  return maxBy(lines, (line) => line.points.length).points.map(({ x }) => {
    const values = lines.map(({ points }, index) => {
      const gap = (at) => Math.abs(points[at].x - x);
      while (cursors[index] + 1 < points.length && gap(cursors[index] + 1) <= gap(cursors[index])) cursors[index]++;
      const step = (points.at(-1).x - points[0].x) / Math.max(1, points.length - 1);
      return x <= points.at(-1).x + step ? points[cursors[index]].y : null;
    });
    return { x, low: least(values), middle: median(values), high: greatest(values) };
  });
}

/**
 * `givenLines` are {name, status, points: [{x: seconds, y}]}. A few are all drawn. Many become a band round their
 * median, with lines for the flagged ones that stray the furthest.
 */
export function timelineChart({ title, unit, noun = "GPU", zero = false, rules = [], until = 0 }, givenLines) {
  const MOST_LINES = 4;
  const isTimed = ({ x, y }) => isNumber(x) && isNumber(y);
  const lines = givenLines.map((line) => ({ ...line, points: line.points.filter(isTimed) }))
    .filter((line) => line.points.length > 0);
  const timed = ({ x, y }) => ({ x, y, tip: `${quantity(y, unit)} at ${duration(x)}` });
  const single = ({ name, status, points }, index) => ({
    name: isFlagged(status) ? `${signOf(status)} ${name}` : name,
    markers: points.length <= 8,
    style: seriesStyle(index),
    points: points.map(timed),
  });
  const options = { title, height: 200, x: { kind: "time", label: "Time", until }, y: { label: unit, zero } };
  if (lines.length <= MOST_LINES) return chart(options, [...lines.map(single), ...rules]);

  const usual = median(lines.map(({ points }) => median(points.map(({ y }) => y))));
  const straying = (line) => greatest(line.points.map(({ y }) => Math.abs(y - usual)));
  const flagged = lines.filter((line) => isFlagged(line.status))
    .sort((a, b) => straying(b) - straying(a)).slice(0, MOST_LINES)
    .sort((a, b) => severityOf(b.status) - severityOf(a.status) || lines.indexOf(a) - lines.indexOf(b));
  const others = lines.filter((line) => !flagged.includes(line)), all = envelope(others);
  const band = all.map(({ x, low, high }) => (
    { x, y: high, y0: low, tip: `${quantity(low, "")} to ${quantity(high, unit)} at ${duration(x)}` }
  ));
  return chart(options, [
    { name: `${flagged.length > 0 ? "the other" : "all"} ${counted(others.length, noun)}`, kind: "band", points: band },
    single({ name: "median", status: "pass", points: all.map(({ x, middle }) => ({ x, y: middle })) }, 0),
    ...flagged.map((line, index) => ({ ...single(line, 0), style: seriesStyle([5, 6, 2, 3][index]) })),
    ...rules,
  ]);
}
