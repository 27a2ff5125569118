// The table of sections, and what they find in a run.
import { joined, plain } from "./format.js";
import { collectiveSection } from "./sections/collectives.js";
import { dftSection } from "./sections/dft.js";
import { burnSection, checkSection } from "./sections/health.js";
import { luSection } from "./sections/lu.js";
import { machineSection } from "./sections/machine.js";
import { inferenceSection, trainingSection } from "./sections/models.js";
import { pairSection } from "./sections/pairs.js";
import { scalingSection } from "./sections/scaling.js";
import { scoreSection } from "./sections/score.js";
import { stepSection } from "./sections/steps.js";
import { isNumber, rowsOf } from "./values.js";
import { severityOf } from "./widgets.js";

/**
 * A section shows one key of the result. Each function takes the key's value and the run.
 * - findings: rows of {status, test, ranks, text}, perhaps with where, value, expected and unit.
 * - figures: rows of {name, value, unit, note}, by which runs are compared. More is better, unless isCost or isCount.
 *   Those that are isHeadline also stand under the verdict.
 * - draw: its elements.
 */
export const allSections = () => [
  checkSection,
  burnSection,
  collectiveSection,
  pairSection,
  luSection,
  scalingSection,
  inferenceSection,
  trainingSection,
  dftSection,
  scoreSection,
  stepSection,
  machineSection,
];

export const unreadable = (key, error) => `The key "${key}" is not as this version expects (${error.message}).`;

export function analyse(run) {
  const { error } = run.result;
  const isOfAStep = rowsOf(run.result.steps).some((step) => step.error && plain(error).endsWith(plain(step.error)));
  if (error && !isOfAStep && run.result.status !== "interrupted") {
    run.findings.push({ status: "fail", test: "Error", ranks: [], text: plain(error), section: "" });
  }
  for (const section of allSections()) {
    const { key, findings = () => [], figures = () => [] } = /** @type {any} */ (section);
    for (const { step, data, isPartial } of run.partsOf(key)) {
      try {
        const found = findings(data, run).map((row) => ({
          ...row,
          test: joined([step, row.test], ": "),
          section: key,
          step,
        }));
        run.findings = run.findings.concat(found);
        run.figures = run.figures.concat(
          figures(data, run).filter((figure) => isNumber(figure?.value))
            .map((figure) => ({
              ...figure,
              section: key,
              name: joined([step, figure.name], ": "),
              isHeadline: figure.isHeadline && !isPartial,
            })),
        );
      } catch (error) {
        run.findings.push({
          status: "note",
          test: key,
          ranks: [],
          text: unreadable(key, error),
          section: key,
          step,
        });
      }
    }
  }
  run.findings.sort((a, b) => severityOf(b.status) - severityOf(a.status));
}
