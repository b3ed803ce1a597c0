import { ChevronsDownUp, ChevronsUpDown, MousePointerClick, X } from "lucide-react";
import { useEffect, useEffectEvent, useState } from "react";
import { StepInspector } from "../../inspect/StepInspector";
import { Cancel, Remedy, Steering } from "../../pages/runs/RunActions";
import { Waits } from "../../pages/runs/Waits";
import { RunLink, spent } from "../../pages/shared/pieces";
import { Badge, Button, Empty, Notice, Status } from "../../ui";
import { useEditor } from "../editing/editor";
import { isTyping } from "../editing/shortcuts";
import { type Overview, pathOf } from "../marks";
import { nameOfPath } from "../steps";
import { StepActions } from "./StepActions";

/** The step that explains why the run has come to rest. */
function tellingStep({ status, error, waiting_for }: Overview): string | undefined {
  if (status === "failed") return error?.step ?? undefined;
  return status === "paused" ? waiting_for.find((wait) => !wait.run)?.step : undefined;
}

/** The run under the canvas: its controls, and the data of the chosen step. */
export function Dock({ run }: { run: Overview }) {
  const { loop, current, reveal } = useEditor();
  const [isTall, setTall] = useState(false);
  const telling = tellingStep(run);
  const turnTo = useEffectEvent((path: string) => {
    if (!isTyping(document.activeElement)) reveal([nameOfPath(path)]);
  });
  const stop = telling && `${run.id} ${telling}`;
  useEffect(() => {
    if (stop) turnTo(stop.slice(stop.indexOf(" ") + 1));
  }, [stop]);

  const others = run.waiting_for.filter(({ kind }) => kind !== "breakpoint");
  const isInRun = current && (current.name in run.tallies || current.name in run.steps);
  const reason = current && loop.stale.get(current.name);
  return (
    <section className="dock" aria-label="The run" data-tall={isTall}>
      <header className="row">
        <span className="row" role="status">
          <Status status={run.status} />
          {run.status === "paused" && telling && <bdi>before {telling}</bdi>}
        </span>
        {run.dry_run && <Badge tone="warn">dry run</Badge>}
        <RunLink id={run.id} />
        <span className="muted grow">{spent(run.cost)}</span>
        <Steering run={run} />
        {!run.ended_at && <Cancel run={run.id} />}
        <Button
          kind="quiet"
          className="on-wide"
          icon={isTall ? ChevronsDownUp : ChevronsUpDown}
          label={isTall ? "Show less data" : "Show more data"}
          onClick={() => setTall(!isTall)}
        />
        <Button
          kind="quiet"
          icon={X}
          label="Put the run away"
          onClick={() => loop.change({ run: undefined })}
        />
      </header>
      <div className="stack news">
        {loop.error && <Notice tone="warn">This may be out of date. {loop.error.message}</Notice>}
        {run.notices.map((notice) => (
          <Notice key={notice}>{notice}</Notice>
        ))}
        {run.error && !run.error.step && <Notice tone="bad">{run.error.message}</Notice>}
        <Remedy run={run}>Edit the pipeline as its error says, and press Rerun.</Remedy>
        {reason ? (
          <Notice tone="warn">This is stale, since {reason}.</Notice>
        ) : (
          loop.isEdited &&
          run.status !== "completed" && (
            <Notice>This run keeps the document that it began with. Rerun takes your edits.</Notice>
          )
        )}
        <Waits run={{ ...run, waiting_for: others }} />
      </div>
      {isInRun ? (
        <StepInspector
          run={run.id}
          step={pathOf(run, current.name)}
          actions={(path, detail) => <StepActions {...{ path, detail }} />}
        />
      ) : (
        !others.length && (
          <Empty
            icon={MousePointerClick}
            title={current ? "This run did not reach the step" : "Choose a step to see its data"}
          />
        )
      )}
    </section>
  );
}
