// A plot is drawn once its width is known, so that its text keeps its size, and again when that changes.
import { html, refill } from "../dom.js";
import { groupBy, unique } from "../values.js";

const plotsByCanvas = new WeakMap();

/** `draw(width, twins)` gets the `extent` of the plots of the same title and unit beside this one, to share their axes. */
export function figure({ title, unit = "", remark = "", legend = null, wide = false, extent = null }, draw) {
  const canvas = html("div.plot", { role: "img", "aria-label": title });
  plotsByCanvas.set(canvas, { kind: `${title} ${unit}`, extent, draw, drawnFor: "" });
  const caption = html("figcaption", {}, title, remark && html("small", {}, remark));
  return html(wide ? "figure.wide" : "figure", {}, caption, canvas, legend);
}

export function drawPlots() {
  const plots = [...document.querySelectorAll(".plot")].map((canvas) => (
    { canvas, plot: plotsByCanvas.get(canvas), width: canvas.clientWidth }
  ));
  for (const [pair, members] of groupBy(plots, ({ canvas }) => canvas.closest(".beside"))) {
    for (const { canvas, plot, width } of members) {
      const twins = pair ? members.filter((other) => other.plot.kind === plot.kind) : [{ plot }];
      const extents = unique(twins.map((twin) => twin.plot.extent));
      const state = JSON.stringify([width, extents]);
      if (width === 0 || state === plot.drawnFor) continue;
      plot.drawnFor = state;
      refill(canvas, plot.draw(width, extents));
    }
  }
}
