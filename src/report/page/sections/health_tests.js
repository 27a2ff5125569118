// The order and the owners of the tests of check and burn, for their tables and their time lines alike.
import { rowsOf } from "../values.js";
import { severityOf } from "../widgets.js";

/** The GPU, the node or nothing, as the test's scope has it. */
export function figureOwner(test, figure, run) {
  if (test.scope === "cluster") return "all ranks";
  return test.scope === "node" ? run.hostOf(figure.rank) : run.rankName(figure.rank);
}

/** Those with a finding first and those skipped last, unless they have to line up with another run's. */
export function orderedTests(health, run) {
  const tests = rowsOf(health.tests);
  return run.isAlone ? tests.sort((a, b) => severityOf(b.verdict) - severityOf(a.verdict)) : tests;
}
