// Numbers and names as text.
import { greatest, isNumber, least, list, unique } from "./values.js";

export const MISSING = "–";

const withThousands = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

export function number(value, digits = 3) {
  if (!isNumber(value)) return MISSING;
  const size = Math.abs(value);
  if (size >= 1e10 || (size > 0 && size < 1e-4)) return value.toExponential(digits - 1).replace(/\.0+e/, "e");
  return size >= 10 ** (digits - 1) || Number.isInteger(value)
    ? withThousands.format(value)
    : value.toPrecision(digits);
}

export const quantity = (value, unit) => isNumber(value) && unit ? `${number(value)}\u00a0${unit}` : number(value);
export const percent = (share, decimals = 0) => isNumber(share) ? `${(100 * share).toFixed(decimals)}%` : MISSING;
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const joined = (parts, separator = ", ") => parts.filter(Boolean).join(separator);
export const words = (key) => String(key).replaceAll("_", " ");
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const shortened = (text, most) => text.length > most ? `${text.slice(0, most - 1)}…` : text;
export const moment = (iso) => typeof iso === "string" ? iso.replace("T", " ").replace(/Z$/, " UTC") : MISSING;

export function signedPercent(share) {
  return isNumber(share) ? `${share <= -0.0005 ? "−" : "+"}${percent(Math.abs(share), 1)}` : MISSING;
}

/** One number, or "least–greatest" if they differ. */
export const span = (values) => unique([number(least(values)), number(greatest(values))]).join("–");

/** A collective's size is rounded down to whole blocks for its ranks, and still reads as the size asked for. */
export function bytes(count) {
  if (!isNumber(count)) return MISSING;
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, 1.0005 * count)) / 10));
  const amount = count / 1024 ** power;
  return quantity(amount < 100 ? Number(amount.toPrecision(3)) : amount, ["B", "KiB", "MiB", "GiB", "TiB"][power]);
}

export function duration(seconds) {
  if (!isNumber(seconds)) return MISSING;
  if (seconds < 59.5) return quantity(seconds, "s");
  const whole = Math.round(seconds), minutes = Math.round(seconds / 60);
  const sixtieths = (count, large, small) =>
    joined([`${Math.floor(count / 60)} ${large}`, count % 60 && `${count % 60} ${small}`], " ");
  return whole < 3600 ? sixtieths(whole, "min", "s") : sixtieths(minutes, "h", "min");
}

/** "a, b, c and 5 more". */
export function some(names, most) {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${number(names.length - most)} more` : "");
}

/** "0–7, 12". */
export function numberRanges(numbers) {
  const ranges = [];
  for (const value of unique(list(numbers).filter(isNumber)).sort((a, b) => a - b)) {
    if (ranges.at(-1)?.[1] === value - 1) ranges.at(-1)[1] = value;
    else ranges.push([value, value]);
  }
  return some(ranges.map((ends) => unique(ends).join("–")), 8);
}

/** Any JSON value on one line. */
export function plain(value) {
  if (value === null || value === undefined || value === "") return MISSING;
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return number(value, 4);
  if (Array.isArray(value)) return some(value.map(plain), 16) || MISSING;
  if (typeof value === "string") return value;
  return Object.entries(value).map(([key, item]) => `${words(key)}: ${plain(item)}`).join("; ") || MISSING;
}
