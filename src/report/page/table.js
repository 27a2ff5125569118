// Tables that stay short however many rows they have, and sort by a click on a heading.
import { html, refill } from "./dom.js";
import { MISSING, number, plain } from "./format.js";
import { isNumber } from "./values.js";
import { badge, severityOf } from "./widgets.js";

// A column is {title, value(row), show(value, row), style}. One without any value is left out.

export function textColumn(title, value, show = (text, _row) => plain(text)) {
  return { title, value, show, style: "text" };
}

export function numberColumn(title, value, show = (amount, _row) => number(amount)) {
  return { title, value, show, style: "number" };
}

export function statusColumn(statusIn, title = "Verdict") {
  return { title, value: (row) => -severityOf(statusIn(row)), show: (_, row) => badge(statusIn(row)), style: "status" };
}

const isKnown = (value) => value !== undefined && value !== null && value !== "";

function sortedRows(rows, column, direction) {
  const collator = new Intl.Collator("en", { numeric: true });
  const order = (a, b) => isNumber(a) && isNumber(b) ? a - b : collator.compare(plain(a), plain(b));
  const keyed = rows.map((row) => ({ row, key: column.value(row) }));
  keyed.sort((a, b) => Number(isKnown(b.key)) - Number(isKnown(a.key)) || direction * order(a.key, b.key));
  return keyed.map(({ row }) => row);
}

function tableRow(columns, row) {
  const cell = (column) => {
    const value = column.value(row);
    return html(`td.${column.style}`, {}, isKnown(value) ? column.show(value, row) : MISSING);
  };
  return html("tr", {}, columns.map(cell));
}

export function table(allColumns, rows, firstRows = 12) {
  if (rows.length === 0) return null;
  const ROWS_PER_CLICK = 1024;
  const columns = allColumns.filter((column) => column && rows.some((row) => isKnown(column.value(row))));
  const body = html("tbody"), more = html("button.more");
  let shown = rows.length <= firstRows + 2 ? rows.length : firstRows;
  const fill = () => {
    refill(body, rows.slice(0, shown).map((row) => tableRow(columns, row)));
    more.hidden = shown >= rows.length;
    more.textContent = `${number(shown)} of ${number(rows.length)} rows: show more`;
  };
  more.addEventListener("click", () => {
    shown += ROWS_PER_CLICK;
    fill();
  });
  const heads = columns.map((column, index) => {
    const click = () => {
      const ascending = heads[index].getAttribute("aria-sort") !== "ascending";
      for (const head of heads) head.removeAttribute("aria-sort");
      heads[index].setAttribute("aria-sort", ascending ? "ascending" : "descending");
      rows = sortedRows(rows, column, ascending ? 1 : -1);
      fill();
    };
    return html(`th.${column.style}`, {}, rows.length > 2 ? html("button", { click }, column.title) : column.title);
  });
  fill();
  return html("div.table", {}, html("table", {}, html("thead", {}, html("tr", {}, heads)), body), more);
}
