// Axes: from the extent of the data to round ends, ticks and their text.
import { bytes, number } from "../format.js";
import { range } from "../values.js";

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
}

function multiples(step, low, high) {
  const first = Math.ceil(low / step - 1e-9), count = Math.floor(high / step + 1e-9) - first + 1;
  return range(count).map((index) => Number(((first + index) * step).toPrecision(12)));
}

const exactText = (value) => Math.abs(value) >= 1e-4 && Math.abs(value) < 1000 ? String(value) : number(value, 2);

/** Unless it starts at zero, it spans `leastSpan` of its values, so that noise does not look like a fault. */
function linearAxis({ zero = false, leastSpan = 0.1, tight = false, whole = false }, low, high, count) {
  if (zero) low = Math.min(0, low);
  const lacking = Math.max(0, leastSpan * Math.abs(high) - (high - low)) / 2;
  [low, high] = [low - lacking, high + lacking];
  if (!(high - low > 1e-9 * Math.abs(high))) high = low + (Math.abs(low) || 1);
  const step = Math.max(whole ? 1 : 0, roundStep((high - low) / count)), margin = (high - low) / 50;
  if (!tight) {
    low = low >= 0 && low < margin ? 0 : step * Math.floor((low - margin) / step);
    high = step * Math.ceil((zero ? high : high + margin) / step - 1e-9);
  }
  return { low, high, ticks: multiples(step, low, high), text: exactText };
}

function timeAxis({ until = 0 }, _low, last, count) {
  const high = Math.max(until, last);
  const units = [{ unit: "days", seconds: 86400 }, { unit: "h", seconds: 3600 }, { unit: "min", seconds: 60 }];
  const { unit, seconds } = units.find(({ seconds }) => high > 2.5 * seconds) ?? { unit: "s", seconds: 1 };
  const steps = linearAxis({ tight: true }, 0, high / seconds || 1, count).ticks;
  const ticks = steps.map((step) => step * seconds);
  return { low: 0, high: high || 1, ticks, text: (tick) => exactText(steps[ticks.indexOf(tick)]), unit };
}

function indexAxis(_, low, high, count) {
  const step = 2 ** Math.max(0, Math.ceil(Math.log2((high - low + 1) / (1.5 * count))));
  const margin = Math.max(0.5, (high - low) / 80);
  return { low: low - margin, high: high + margin, ticks: multiples(step, low, high), text: String };
}

function doublingAxis({ kind }, low, high, count) {
  const [first, last] = [Math.floor(Math.log2(low)), Math.ceil(Math.log2(high))];
  const step = [1, 2, 5, 10].find((doublings) => (last - first) / doublings <= count) ?? 20;
  const margin = Math.max(0.2, (last - first) / 50);
  const ticks = multiples(step, first, last).map((power) => 2 ** power);
  return { low: 2 ** (first - margin), high: 2 ** (last + margin), ticks, text: kind === "bytes" ? bytes : String };
}

function decadeAxis(_, low, high, count) {
  const first = Math.floor(Math.log10(low)), last = Math.max(first + 1, Math.ceil(Math.log10(high)));
  const ticks = multiples(Math.ceil((last - first) / count), first, last).map((power) => Number(`1e${power}`));
  const between = last - first <= 2 ? ticks.slice(0, -1).flatMap((tick) => [2 * tick, 5 * tick]) : [];
  return { low: 10 ** first, high: 10 ** last, ticks: [...ticks, ...between], text: exactText };
}

const AXIS_KINDS = {
  linear: linearAxis,
  time: timeAxis,
  index: indexAxis,
  bytes: doublingAxis,
  doubling: doublingAxis,
  log: decadeAxis,
};

export const isLogarithmic = ({ kind }) => ["bytes", "doubling", "log"].includes(kind);

/** About `count` ticks. `share(value)` is 0 at the low end and 1 at the high one. */
export function makeAxis(options, low, high, count) {
  const axis = AXIS_KINDS[options.kind ?? "linear"](options, low, high, Math.max(2, count));
  const warp = isLogarithmic(options) ? Math.log : (value) => value;
  const share = (value) => (warp(value) - warp(axis.low)) / (warp(axis.high) - warp(axis.low));
  return { ...axis, share, label: axis.unit ? `${options.label}, ${axis.unit}` : options.label };
}
