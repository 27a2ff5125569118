// steps: the steps of a plan.
import { duration, joined, plain } from "../format.js";
import { numberColumn, statusColumn, table, textColumn } from "../table.js";
import { ratio, rowsOf, sum } from "../values.js";
import { bar } from "../widgets.js";

const stepName = (step) => plain(step.name ?? step.command);

export const stepSection = {
  key: "steps",
  title: "Steps",
  /** A failed step is listed if it has an error, or if no finding explains its failure. */
  findings: (steps, run) =>
    rowsOf(steps).filter((step) => step.status === "failed")
      .filter((step) =>
        step.error || !run.findings.some(({ section, status }) => status !== "note" && section.startsWith(step.command))
      )
      .map((step) => ({
        status: "fail",
        test: stepName(step),
        ranks: [],
        text: plain(step.error ?? "This step failed."),
      })),
  draw(steps) {
    const total = sum(rowsOf(steps).map((step) => step.seconds));
    return table(
      [
        statusColumn((step) => step.status),
        textColumn("Step", stepName),
        numberColumn("Nodes", (step) => step.nodes),
        textColumn("Why", (step) => joined([step.error, step.reason])),
        numberColumn("Time", (step) => step.seconds, (seconds) => bar(ratio(seconds, total) ?? 0, duration(seconds))),
      ],
      rowsOf(steps),
      40,
    );
  },
};
