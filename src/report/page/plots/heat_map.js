// A matrix of figures, shaded by their share of what is expected: the darker, the slower.
import { html, svg, withTooltip } from "../dom.js";
import { number, shortened } from "../format.js";
import { greatest, groupBy, isNumber, range } from "../values.js";
import { CHARACTER_WIDTH } from "./chart.js";
import { figure } from "./figure.js";
import { crossPath } from "./marks.js";

const SHADES = [
  { from: 0.95, colour: "#d3e5f3", name: "95% or more" },
  { from: 0.9, colour: "#f6d58e", name: "90–95%" },
  { from: 0.75, colour: "#ec9446", name: "75–90%" },
  { from: 0.5, colour: "#c23b22", name: "50–75%", isDark: true },
  { from: -Infinity, colour: "#5e0f14", name: "under 50%", isDark: true },
];

const shadeOf = (cell) => cell.isWrong ? SHADES.at(-1) : SHADES.find(({ from }) => (cell.share ?? 1) >= from);

/** One pixel a cell, so that a million cells cost one element. */
function cellImage(rows, columns, cells) {
  const canvas = html("canvas", { width: columns.length, height: rows.length }), pen = canvas.getContext("2d");
  for (const cell of cells) {
    pen.fillStyle = shadeOf(cell).colour;
    pen.fillRect(cell.column, cell.row, 1, 1);
  }
  return canvas.toDataURL();
}

function cellMarks(cells, { xAt, yAt, cellWidth, cellHeight }) {
  const MOST_RINGS = 24, size = Math.min(cellWidth, cellHeight), bad = cells.filter((cell) => cell.isBad);
  const ink = (cell) => shadeOf(cell).isDark ? "#fff" : "#1c2430";
  if (cellWidth >= 32 && cellHeight >= 18) {
    return cells.map((cell) => {
      const text = `${cell.isBad ? "✕" : ""}${number(cell.value, cellWidth >= 48 ? 3 : 2)}`;
      return svg(
        "text",
        { class: "cell", x: xAt(cell.column), y: yAt(cell.row) + 4, style: `fill:${ink(cell)}` },
        text,
      );
    });
  }
  if (size >= 9) {
    return bad.map((cell) =>
      svg("path", { d: crossPath(xAt(cell.column), yAt(cell.row), size / 4), stroke: ink(cell) })
    );
  }
  // Stripes show by themselves; a lone small cell needs a ring.
  const crowds = (key) =>
    new Set(groupBy(bad, (cell) => cell[key]).filter(([, line]) => line.length > 3).map(([at]) => at));
  const [fullRows, fullColumns] = [crowds("row"), crowds("column")];
  return bad.filter((cell) => !fullRows.has(cell.row) && !fullColumns.has(cell.column)).slice(0, MOST_RINGS)
    .map((cell) => svg("circle", { class: "ring", cx: xAt(cell.column), cy: yAt(cell.row), r: 7 }));
}

/** The labels that have room: those of lines that are mostly bad first, then evenly spaced ones. */
function lineLabels(names, cells, key, pitch) {
  const stride = 2 ** Math.max(0, Math.ceil(Math.log2(14 / pitch)));
  const suspects = groupBy(cells, (cell) => cell[key])
    .filter(([, line]) => line.length > 2 && line.filter((cell) => cell.isBad).length > line.length / 5)
    .map(([at]) => at);
  const marked = suspects.length <= names.length / 4 ? suspects : [];
  const chosen = [];
  for (const at of [...marked, ...range(names.length).filter((at) => at % stride === 0)]) {
    if (chosen.every((other) => Math.abs(other - at) * pitch >= 13)) chosen.push(at);
  }
  return chosen.map((at) => ({ at, text: shortened(names[at], 18), style: marked.includes(at) ? "name" : null }));
}

function drawHeatMap({ rows, columns, rowLabel, columnLabel }, cells, room) {
  const lengthOf = (names) => CHARACTER_WIDTH * Math.min(18, greatest(names.map((name) => name.length)));
  const left = 28 + lengthOf(rows), top = 4;
  const cellWidth = Math.min(58, (room - left - 8) / columns.length);
  const cellHeight = rows === columns
    ? Math.min(cellWidth, 34)
    : Math.min(22, Math.max(cellWidth, 14), 460 / rows.length);
  const [right, bottom] = [left + cellWidth * columns.length, top + cellHeight * rows.length];
  const isUpright = lengthOf(columns) + 4 <= cellWidth;
  const height = bottom + 26 + (isUpright ? 12 : lengthOf(columns));
  const xAt = (column) => left + (column + 0.5) * cellWidth, yAt = (row) => top + (row + 0.5) * cellHeight;
  const area = { x: left, y: top, width: right - left, height: bottom - top };
  const seams = [
    cellWidth >= 9 && range(columns.length).map((column) => `M${left + column * cellWidth},${top}V${bottom}`),
    cellHeight >= 9 && range(rows.length).map((row) => `M${left},${top + row * cellHeight}H${right}`),
  ];
  const picture = svg(
    "svg",
    { width: room, height, viewBox: `0 0 ${room} ${height}` },
    svg("image", { ...area, href: cellImage(rows, columns, cells), preserveAspectRatio: "none" }),
    svg("path", { d: seams.filter(Boolean).flat().join(""), stroke: "#fff" }),
    svg("rect", { ...area, class: "axis" }),
    cellMarks(cells, { xAt, yAt, cellWidth, cellHeight }),
    lineLabels(rows, cells, "row", cellHeight).map(({ at, text, style }) =>
      svg("text", { class: style, x: left - 5, y: yAt(at) + 4, "text-anchor": "end" }, text)
    ),
    lineLabels(columns, cells, "column", cellWidth).map(({ at, text, style }) => {
      const transform = isUpright
        ? `translate(${xAt(at)},${bottom + 15})`
        : `translate(${xAt(at) + 4},${bottom + 5}) rotate(-90)`;
      return svg("text", { class: style, transform, "text-anchor": isUpright ? "middle" : "end" }, text);
    }),
    svg("text", { class: "label", x: (left + right) / 2, y: height - 4 }, columnLabel),
    svg("text", { class: "label", transform: `translate(12,${(top + bottom) / 2}) rotate(-90)` }, rowLabel),
  );
  return withTooltip(picture, (x, y) => {
    const [column, row] = [Math.floor((x - left) / cellWidth), Math.floor((y - top) / cellHeight)];
    return cells.find((cell) => cell.row === row && cell.column === column)?.describe();
  });
}

/** Options: title, remark, wide, rows and columns (names), rowLabel, columnLabel. A cell: {row, column, value, share, isBad, isWrong, describe}. */
export function heatMap(options, givenCells) {
  const cells = givenCells.filter((cell) => isNumber(cell.row) && isNumber(cell.column));
  const swatch = (colour, name) => html("span", {}, html("i", { style: `background:${colour}` }), name);
  const legend = html(
    "div.legend",
    {},
    html("span", {}, "Of expected:"),
    SHADES.map(({ colour, name }) => swatch(colour, name)),
    swatch("#fff", "not measured"),
    cells.some((cell) => cell.isBad) && html("span", {}, "✕ or ○ slow, or wrong data"),
  );
  return cells.length > 0 && figure({ ...options, legend }, (width) => drawHeatMap(options, cells, width));
}
