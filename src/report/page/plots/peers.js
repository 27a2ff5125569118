// One figure of every GPU or node, against its peers and against what is expected.
import { number, span } from "../format.js";
import { isNumber, median, minBy, unique } from "../values.js";
import { isFlagged, severityOf } from "../widgets.js";
import { chart } from "./chart.js";
import { REFERENCE_STYLES } from "./marks.js";

/** A line across the plot, or steps where models differ. */
function referenceSeries(key, points) {
  const values = points.map((point) => point[key]);
  const levels = unique(values.filter(isNumber));
  const series = { name: `${key} ${span(levels)}`, kind: "rule", style: REFERENCE_STYLES[key] };
  if (levels.length <= 1) return { ...series, level: levels[0] };
  return { ...series, points: points.flatMap(({ x }, at) => [-0.5, 0.5].map((dx) => ({ x: x + dx, y: values[at] }))) };
}

/**
 * `figures` are {rank, value, status}, and may have specification, expected, baseline and floor. With `byNode` each
 * stands for its rank's node. Null for fewer than two.
 */
export function peerChart(run, { title, unit, isCost = false, byNode = false, wide = false }, figures) {
  const points = figures.filter((figure) => isNumber(figure.value)).map((figure) => ({
    ...figure,
    x: byNode ? run.places.get(figure.rank)?.node : figure.rank,
    y: figure.value,
    name: byNode ? run.hostOf(figure.rank) : run.rankName(figure.rank),
  })).sort((a, b) => a.x - b.x);
  if (points.length < 2) return null;
  const middle = median(points.map((point) => point.y));
  const urgency = (point) => isFlagged(point.status) ? severityOf(point.status) : 0;
  const worstFirst = [...points].sort((a, b) =>
    urgency(b) - urgency(a) || Math.abs(b.y - middle) - Math.abs(a.y - middle)
  );
  const worst = minBy(points, (point) => isCost ? -point.y : point.y);
  const remark = `${isCost ? "Highest" : "Lowest"}: ${number(worst.y)} on ${worst.name}`;
  const axes = { x: { kind: "index", label: byNode ? "Node" : "Rank" }, y: { label: unit } };
  return chart(
    { title, remark, wide, height: 200, ...axes },
    [
      { kind: "dots", points: worstFirst },
      { name: `median ${number(middle)}`, kind: "rule", style: REFERENCE_STYLES.median, level: middle },
      ...["specification", "expected", "baseline", "floor"].map((key) => referenceSeries(key, points)),
    ],
  );
}

/** Marks as notes the figures more than a tenth below the median of their GPU model. */
export function notingSlow(run, figures) {
  const SLOW = 0.9, modelOf = (figure) => run.byRank.get(figure.rank)?.device;
  const peersOf = (model) => figures.filter((figure) => modelOf(figure) === model).map((figure) => figure.value);
  const medians = new Map(unique(figures.map(modelOf)).map((model) => [model, median(peersOf(model))]));
  return figures.map((figure) => {
    const typical = medians.get(modelOf(figure));
    const isSlow = run.ownsGpus && isNumber(figure.value) && figure.value < SLOW * typical;
    return { ...figure, typical, status: isSlow ? "note" : "pass" };
  });
}
