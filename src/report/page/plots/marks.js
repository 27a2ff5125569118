// How series look. They differ in shape and dash as well as in colour.
import { html, svg } from "../dom.js";
import { median } from "../values.js";

// The first six are of Okabe and Ito's set, which colour-blind readers tell apart.
const SERIES_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6a51a3", "#555555"];
const SERIES_DASHES = ["", "7 3", "2 2", "9 3 2 3"];
const STATUS_COLOURS = { fail: "#b3261e", warn: "#9a6200", note: "#5b4b9a" };

const circlePath = (x, y, r) => `M${x - r},${y}a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`;
const squarePath = (x, y, r) => `M${x - r},${y - r}h${2 * r}v${2 * r}h${-2 * r}z`;
const trianglePath = (x, y, r) => `M${x},${y - 1.3 * r}l${1.2 * r},${2.2 * r}h${-2.4 * r}z`;
const diamondPath = (x, y, r) => `M${x},${y - 1.3 * r}L${x + 1.3 * r},${y}L${x},${y + 1.3 * r}L${x - 1.3 * r},${y}z`;
const wedgePath = (x, y, r) => trianglePath(x, y, -r);
export const crossPath = (x, y, r) => `M${x - r},${y - r}L${x + r},${y + r}M${x - r},${y + r}L${x + r},${y - r}`;
const SERIES_SHAPES = [circlePath, squarePath, trianglePath, diamondPath, wedgePath];

export function seriesStyle(index) {
  const pick = (choices) => choices[index % choices.length];
  return { colour: pick(SERIES_COLOURS), dash: pick(SERIES_DASHES), shape: pick(SERIES_SHAPES) };
}

export const REFERENCE_STYLES = {
  specification: { colour: "#1c2430", dash: "" },
  expected: { colour: "#00795a", dash: "7 3" },
  median: { colour: "#66707d", dash: "2 3" },
  floor: { colour: "#b3261e", dash: "9 3 2 3" },
  baseline: { colour: "#6a51a3", dash: "4 4" },
};

export function statusMark(status, x, y) {
  const colour = STATUS_COLOURS[status];
  if (status === "fail") {
    return svg("path", { class: "flag", d: crossPath(x, y, 4), stroke: colour, "stroke-width": 2.4 });
  }
  return svg("path", { class: "flag", d: (status === "warn" ? trianglePath : diamondPath)(x, y, 4), fill: colour });
}

/** `pixels` are {x, y}, with y0 for a band or a bar and x0 for a bar. A kind is line, dots, rule, band or bars. */
export function seriesMarks({ kind = "line", markers = true, style }, pixels) {
  const { colour, dash, shape } = style;
  const path = (points) => `M${points.map(({ x, y }) => `${x},${y}`).join("L")}`;
  if (kind === "band") {
    const back = pixels.map(({ x, y0 }) => ({ x, y: y0 })).reverse();
    return svg("path", { d: `${path([...pixels, ...back])}z`, fill: colour, opacity: 0.2 });
  }
  if (kind === "bars") {
    const outline = ({ x0, x, y0, y }) => `M${x0},${y0}V${y}H${Math.max(x0 + 1, x - 1)}V${y0}z`;
    return svg("path", { class: "data", d: pixels.map(outline).join(""), fill: colour });
  }
  const stroke = { fill: "none", stroke: colour, "stroke-dasharray": dash, "stroke-linejoin": "round" };
  if (kind === "rule") return svg("path", { d: path(pixels), ...stroke, "stroke-width": 1.2 });
  const radius = pixels.length > 256 ? 1.3 : pixels.length > 24 ? 2.2 : 3.2;
  // Among a thousand small dots, one that lies apart must not be missed.
  const crowd = median(pixels.map(({ y }) => y)), strays = pixels.filter(({ y }) => Math.abs(y - crowd) > 20);
  const radiusAt = (y) => strays.length <= 16 && Math.abs(y - crowd) > 20 && kind === "dots" ? 3.2 : radius;
  const hasShapes = kind === "dots" || pixels.length === 1 || (markers && pixels.length <= 40);
  return [
    kind === "line" && svg("path", { class: "data", d: path(pixels), ...stroke, "stroke-width": 1.7 }),
    hasShapes &&
    svg("path", { class: "dots", d: pixels.map(({ x, y }) => shape(x, y, radiusAt(y))).join(""), fill: colour }),
  ];
}

export function legendEntry(name, ...marks) {
  return html("span", {}, svg("svg", { width: 26, height: 12 }, marks), name);
}

export function seriesLegend(series) {
  const { kind = "line", markers = true, name } = series;
  const ends = kind === "band" ? [0, 26].map((x) => ({ x, y: 1, y0: 11 })) : [0, 26].map((x) => ({ x, y: 6 }));
  const hasShape = kind === "dots" || (kind === "line" && markers);
  return legendEntry(
    name,
    kind !== "dots" && seriesMarks({ ...series, markers: false }, ends),
    hasShape && seriesMarks({ ...series, kind: "dots" }, [{ x: 13, y: 6 }]),
  );
}
