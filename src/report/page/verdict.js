// The verdict of a run, and whether a live page is still alive.
import { capital, counted, duration, moment, plain, some } from "./format.js";
import { recall, remember } from "./memory.js";
import { isNumber, list, rowsOf, unique } from "./values.js";

/**
 * Seconds since the run last saved. The viewer's clock may differ from the cluster's, so once this tab has seen the
 * result change, only its own clock counts.
 */
function silence(saved) {
  const WATCHING_MS = 150e3, now = Date.now();
  let seen = recall("seen");
  if (seen?.saved !== saved) seen = { saved, at: now, changed: now - seen?.lookedAt < WATCHING_MS, visits: 0 };
  remember("seen", { ...seen, lookedAt: now, visits: seen.visits + 1 });
  const since = seen.changed ? seen.at : Math.min(seen.at, Date.parse(saved) || 0);
  return { seconds: (now - since) / 1000, isFirstVisit: seen.visits === 0 && recall("seen") !== null };
}

function unfinishedVerdict(run, refreshSeconds) {
  const { step } = run.result.running;
  const saved = moment(run.result.running.saved) + (step ? `, in the step “${plain(step)}”` : "");
  if (!(refreshSeconds > 0)) {
    const reason = `The run had not ended when it saved this result at ${saved}: it was still going, or was killed.`;
    return { status: "stopped", word: "Unfinished", reason };
  }
  const { seconds, isFirstVisit } = silence(run.result.running.saved);
  if (seconds <= 3 * refreshSeconds + 30) {
    const hasFailed = run.findings.some((finding) => finding.status === "fail");
    const reason = `Saved at ${saved}. This page reloads every ${duration(Math.round(refreshSeconds))}.`;
    const word = hasFailed ? "Running, with failures" : "Running";
    return { status: hasFailed ? "fail" : "running", word, reason, reloadSeconds: refreshSeconds };
  }
  const reason = `Nothing has been saved since ${saved}. The run was killed or is suspended, or this is a copy made ` +
    "while it ran. It has no verdict.";
  // One more look tells a dead run from a clock that is ahead.
  return { status: "stopped", word: "Unfinished", reason, reloadSeconds: isFirstVisit ? 2 * refreshSeconds : 0 };
}

/** A pass says nothing about these. */
function skippedText({ result }) {
  const skipped = [...rowsOf(result.steps), ...rowsOf(result.check?.tests), ...rowsOf(result.burn?.tests)]
    .filter((row) => (row.status ?? row.verdict) === "skipped")
    .map((row) => plain(row.name ?? row.command) + (row.nodes ? ` on ${counted(row.nodes, "node")}` : ""));
  return skipped.length > 0 ? `Skipped: ${some(unique(skipped), 8)}.` : "";
}

/** {status, word, reason}, and `reloadSeconds` if the page should look again. */
export function judge(run, refreshSeconds) {
  const { status, running, seconds } = run.result;
  const has = (wanted) => run.findings.some((finding) => finding.status === wanted);
  if (running) return unfinishedVerdict(run, refreshSeconds);
  if (status === "failed") {
    const source = list(run.result.warnings).length > 0 ? "the warnings below" : "the program's output";
    const reason = has("fail") || has("warn") ? "" : `No part is blamed: see ${source}.`;
    return { status: "fail", word: "Failed", reason };
  }
  if (status === "interrupted") {
    const reason =
      `${run.result.error ? capital(plain(run.result.error)) : "Stopped early"}${
        isNumber(seconds) ? `, after ${duration(seconds)}` : ""
      }. ` +
      "These are the results up to then.";
    return {
      status: has("fail") ? "fail" : "stopped",
      word: `Interrupted${has("fail") ? ", with failures" : ""}`,
      reason,
    };
  }
  if (status !== "passed") return { status: "unknown", word: "No verdict", reason: `The status is ${plain(status)}.` };
  if (has("warn") || has("fail")) return { status: "warn", word: "Passed with warnings", reason: skippedText(run) };
  return { status: "pass", word: "Passed", reason: skippedText(run) };
}
