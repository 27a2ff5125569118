// Reading a result in which anything may be missing or null, and small statistics.

export const isNumber = (value) => Number.isFinite(value);
export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
export const list = (value) => Array.isArray(value) ? value : [];
export const rowsOf = (value) => list(value).filter(isObject);
export const entriesOf = (value) => isObject(value) ? Object.entries(value) : [];
export const unique = (values) => [...new Set(values)];
export const range = (count) => Array.from({ length: count }, (_, index) => index);
export const ratio = (part, whole) => isNumber(part) && isNumber(whole) && whole !== 0 ? part / whole : null;
export const times = (value, factor) => isNumber(value) ? value * factor : null;
export const sum = (values) => values.filter(isNumber).reduce((total, value) => total + value, 0);

/** The item with the greatest numeric key, if there is one. */
export function maxBy(items, keyOf) {
  let best, bestKey = -Infinity;
  for (const item of items) {
    const key = keyOf(item);
    if (isNumber(key) && key > bestKey) [best, bestKey] = [item, key];
  }
  return best;
}

export const minBy = (items, keyOf) => maxBy(items, (item) => times(keyOf(item), -1));
export const greatest = (values) => maxBy(values, (value) => value);
export const least = (values) => minBy(values, (value) => value);

export function median(values) {
  const sorted = Float64Array.from(values.filter(isNumber)).sort();
  return sorted.length === 0 ? null : (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** [key, items] in order of first appearance. */
export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups];
}

/** Rows from an object of equally long arrays; the array `leading` gives their number. */
export function zipColumns(columns, leading) {
  const arrays = entriesOf(columns).filter(([, column]) => Array.isArray(column));
  return list(columns?.[leading]).map((_, at) => {
    const row = /** @type {any} */ ({});
    for (const [key, column] of arrays) row[key] = column[at];
    return row;
  });
}
