import { Ban, Download, Pause, Play, Radio, RotateCw, StepForward } from "lucide-react";
import type { ReactNode } from "react";
import { useApi } from "../../api/hooks";
import { Field, Notice } from "../../ui";
import { Act, Ask, type Typed } from "../shared/actions";
import { JsonField, jsonFrom } from "../shared/JsonField";
import type { Overview } from "./overview";
import { Rerun } from "./Rerun";

export function RunActions({ run: overview }: { run: Overview }) {
  const { id: run, ended_at } = overview;
  const archive = useApi().url("runs/{run}/archive", { run });
  return (
    <>
      <Steering run={overview} />
      {ended_at ? (
        <Rerun run={overview} />
      ) : (
        <>
          <Signal run={run} />
          <Cancel run={run} />
        </>
      )}
      <a className="button" href={archive} download={`${run}.falaj`}>
        <Download />
        Export
      </a>
    </>
  );
}

export function Steering({ run: overview }: { run: Overview }) {
  const { id: run, status, ended_at, waiting_for, remedy } = overview;
  const asking = waiting_for.filter((wait) => wait.kind === "confirmation" && !wait.run);
  return (
    <>
      {status === "paused" && (
        <>
          <GoOn action="resume" run={run} doubts={asking.map(({ step }) => step)} />
          <Act
            needs="operator"
            icon={StepForward}
            text="One step"
            act={(api) => api.post("runs/{run}/resume", { run, step: true })}
          />
        </>
      )}
      {remedy === "retry" && <GoOn action="retry" run={run} doubts={overview.unknown_outcomes} />}
      {!ended_at && status !== "paused" && (
        <Act
          needs="operator"
          icon={Pause}
          text="Pause"
          act={(api) => api.post("runs/{run}/pause", { run })}
          done="It pauses once its running steps have finished."
        />
      )}
    </>
  );
}

/** What to do about a failed run that is offered no retry. The children say how to edit it. */
export function Remedy({ run, children }: { run: Overview; children: ReactNode }) {
  if (run.remedy === "rerun") {
    return <Notice>It has undone its steps, so it cannot be retried. Rerun starts again.</Notice>;
  }
  if (run.remedy !== "edit") return null;
  return <Notice>A retry would fail the same way. {children}</Notice>;
}

export function Cancel({ run }: { run: string }) {
  return (
    <Ask
      needs="operator"
      kind="danger"
      icon={Ban}
      text="Cancel"
      title="Cancel this run?"
      submit="Cancel the run"
      danger
      act={(api, typed) =>
        api.post("runs/{run}/cancel", { run, reason: typed("reason").trim() || undefined })
      }
    >
      <p>Its steps and children are stopped, and its compensations run.</p>
      <Field label="Reason">
        <input name="reason" autoComplete="off" />
      </Field>
    </Ask>
  );
}

interface GoOnProps {
  action: "resume" | "retry";
  run: string;
  /** The steps that may already have had their effect, for each of which someone must choose. */
  doubts: string[];
}

function GoOn({ action, run, doubts }: GoOnProps) {
  const look = {
    needs: "operator",
    kind: "primary",
    ...(action === "resume" ? { icon: Play, text: "Resume" } : { icon: RotateCw, text: "Retry" }),
  } as const;
  const path = `runs/{run}/${action}` as const;
  if (!doubts.length) return <Act {...look} act={(api) => api.post(path, { run })} />;
  const answers = (typed: Typed) => {
    const repeat = doubts.filter((step) => typed(`repeat ${step}`));
    const given = doubts.map((step) => [step, jsonFrom(typed(`output ${step}`))]);
    return { repeat, set: Object.fromEntries(given) };
  };
  return (
    <Ask
      {...look}
      title="These steps may have had their effect"
      act={(api, typed) => api.post(path, { run, ...answers(typed) })}
    >
      <p>Find out whether each did. Then do it again, or give the output that it should have.</p>
      {doubts.map((step) => (
        <div key={step} className="stack">
          <label className="check strong">
            <input type="checkbox" name={`repeat ${step}`} />
            Do {step} again
          </label>
          <JsonField name={`output ${step}`} label={`Or the output of ${step}`} />
        </div>
      ))}
    </Ask>
  );
}

export function Signal({ run, name }: { run: string; name?: string }) {
  return (
    <Ask
      needs="operator"
      icon={Radio}
      text={name ? `Send ${name}` : "Signal"}
      title="Send a signal"
      submit="Send"
      act={(api, typed) =>
        api.post("runs/{run}/signals/{name}", {
          run,
          name: typed("name").trim(),
          payload: jsonFrom(typed("payload")),
        })
      }
      done={({ notices }) => ["The signal is sent.", ...notices].join(" ")}
    >
      <Field label="Signal">
        <input name="name" required defaultValue={name} autoComplete="off" />
      </Field>
      <JsonField name="payload" label="Payload" />
    </Ask>
  );
}
