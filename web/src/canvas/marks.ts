import type { Schemas } from "../api/client";
import type { Warnings } from "../inspect/warnings";
import { count } from "../ui";
import { blockOf, nameOfPath, type Step } from "./steps";

export type Overview = Schemas["RunOverview"];
type StepStatus = Schemas["StepSummary"]["status"];

/** What a step shows besides what the document says of it. */
export interface Marks {
  status?: StepStatus | "paused";
  /** Such as `reused`, or `3 of 40`. */
  note?: string;
  /** What its outgoing edges carry, such as `40 rows`. */
  amount?: string;
  route?: string | null;
  stale?: string;
  problem?: string;
  /** The first that it, or a step inside it, logged. */
  warning?: string;
  cycle?: number;
  hasBreakpoint?: boolean;
}

const TELLING: StepStatus[] = ["running", "failed", "waiting", "pending", "cancelled", "completed"];

export function marksOf(run: Overview | undefined, warnings: Warnings = []): Map<string, Marks> {
  const marks = new Map<string, Marks>();
  if (!run) return marks;
  for (const [name, tally] of Object.entries(run.tallies)) {
    const counts = tally as Partial<Record<StepStatus, number>>;
    const total = Object.values(counts).reduce((sum, one) => sum + one, 0);
    const status = TELLING.find((one) => counts[one]) ?? "skipped";
    const share = counts[status] === total ? "×" : `${count(counts[status] ?? 0)} of `;
    marks.set(name, { status, note: `${share}${count(total)}` });
  }
  for (const [name, step] of Object.entries(run.steps)) {
    const { status, route, rows, items, reused, replaced, dry_run } = step;
    const note = replaced ? "replaced" : dry_run ? "dry run" : reused ? "reused" : undefined;
    const amount =
      rows !== null ? count(rows, "row") : items !== null ? count(items, "item") : undefined;
    marks.set(name, { status, route, note, amount });
  }
  for (const { step, kind, run: child } of run.waiting_for) {
    const isHeld = !child && (kind === "breakpoint" || kind === "confirmation");
    if (isHeld) marks.set(nameOfPath(step), { status: "paused" });
  }
  for (const { step, first } of warnings.toReversed()) {
    for (let name = step; name; name = blockOf(name)) {
      marks.set(name, { ...marks.get(name), warning: first[0]?.text });
    }
  }
  return marks;
}

interface Findings extends Pick<Schemas["Checked"], "problems" | "cycles"> {
  steps: Step[];
  run?: Overview;
  warnings?: Warnings;
  stale?: Map<string, string>;
  breaks: string[];
}

/** A run's marks, with what is known of the draft that is drawn. */
export function draftMarks({ steps, run, warnings, stale, problems, cycles, breaks }: Findings) {
  const marks = marksOf(run, warnings);
  const mark = (name: string, more: Marks) => marks.set(name, { ...marks.get(name), ...more });
  for (const { name, keys } of steps) {
    if (keys.breakpoint === true || breaks.includes(name)) mark(name, { hasBreakpoint: true });
  }
  for (const [name, reason] of stale ?? []) mark(name, { stale: reason });
  for (const { step, message } of problems.toReversed()) if (step) mark(step, { problem: message });
  for (const [cycle, names] of cycles.entries()) for (const name of names) mark(name, { cycle });
  return marks;
}

/** The item to look at for a nested step: one that failed or waits, or else the first. */
export function pathOf(run: Overview, name: string): string {
  const telling = [run.error?.step, ...run.waiting_for.map((wait) => !wait.run && wait.step)];
  return telling.find((path) => path && nameOfPath(path) === name) || name.replaceAll(".", "[0].");
}
