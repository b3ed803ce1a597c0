import { X } from "lucide-react";
import { useEffect, useRef } from "react";
import { Link, useParams } from "react-router";
import { useGet } from "../../api/hooks";
import { readAgain } from "../../api/queries";
import { usePlace } from "../../app/place";
import { RunGraph } from "../../canvas/RunGraph";
import { StepInspector } from "../../inspect/StepInspector";
import { Badge, Button, duration, Loaded, Notice, Page, Status, Tabs, Time } from "../../ui";
import { useChoices } from "../shared/paging";
import { Facts, RunLink, secondsBetween, spent } from "../shared/pieces";
import { Logs, Streams, Values } from "./contents";
import { type Overview, refreshOf } from "./overview";
import { Remedy, RunActions } from "./RunActions";
import { RunTable } from "./RunTable";
import { Waits } from "./Waits";
import { Waterfall } from "./Waterfall";
import "./runs.css";

export function RunPage() {
  const { run = "" } = useParams();
  const overview = useGet(
    "runs/{run}/overview",
    { run },
    { refetchInterval: ({ state }) => (state.data ? refreshOf(state.data) : false) },
  );
  return <Loaded query={overview}>{(found) => <Shown key={found.id} run={found} />}</Loaded>;
}

/** The run's other parts are read once more when its status changes, since it may be their last. */
function useLastLook({ status }: Overview) {
  const seen = useRef(status);
  useEffect(() => {
    if (seen.current !== status) void readAgain();
    seen.current = status;
  }, [status]);
}

function Shown({ run }: { run: Overview }) {
  useLastLook(run);
  const { chosen, choose } = useChoices();
  const [view, selected] = [chosen("view") ?? "graph", chosen("step") ?? null];
  const onSelect = (step: string | null) => choose({ step });
  const tabs = {
    graph: "Graph",
    waterfall: "Waterfall",
    values: "Inputs and output",
    logs: "Logs",
    ...(run.children.length > 0 && { children: "Children" }),
  };
  const badges = (
    <>
      <Status status={run.status} />
      {run.dry_run && <Badge tone="warn">dry run</Badge>}
    </>
  );
  return (
    <Page title={run.pipeline} badges={badges} actions={<RunActions run={run} />} wide>
      <About run={run} />
      {run.notices.map((notice) => (
        <Notice key={notice}>{notice}</Notice>
      ))}
      {run.error && <Cause run={run} onSelect={onSelect} />}
      <Remedy run={run}>
        Edit the pipeline, choose this run under Earlier runs, and press Rerun there.
      </Remedy>
      <Waits run={run} />
      <Streams run={run} />
      {Object.keys(run.steps).length > 0 && (
        <div className="run">
          <div className="card view">
            <Tabs<string>
              label="Views"
              tabs={tabs}
              value={view}
              onChange={(view) => choose({ view })}
            />
            <div
              className={`pane ${view === "graph" ? "graph" : ""}`}
              role="tabpanel"
              aria-label={view}
            >
              {view === "graph" && <RunGraph {...{ run, selected, onSelect }} />}
              {view === "waterfall" && <Waterfall {...{ run, selected, onSelect }} />}
              {view === "values" && <Values run={run} />}
              {view === "logs" && <Logs run={run} />}
              {view === "children" && <RunTable runs={run.children} empty={null} />}
            </div>
          </div>
          {selected && (
            <aside className="card view" aria-label={`Step ${selected}`}>
              <div className="row title">
                <h2 className="grow clipped">{selected}</h2>
                <Button
                  kind="quiet"
                  icon={X}
                  label="Close the step"
                  onClick={() => onSelect(null)}
                />
              </div>
              <StepInspector run={run.id} step={selected} />
            </aside>
          )}
        </div>
      )}
    </Page>
  );
}

function About({ run }: { run: Overview }) {
  const { to } = usePlace();
  const hasPage = useGet("pipelines", {}).data?.some(({ name }) => name === run.pipeline);
  return (
    <Facts
      facts={{
        Run: <code>{run.id}</code>,
        Pipeline: hasPage && <Link to={to("pipelines", run.pipeline)}>{run.pipeline}</Link>,
        Started: <Time at={run.created_at} />,
        Took: run.ended_at && duration(secondsBetween(run.created_at, run.ended_at)),
        Cost: spent(run.cost),
        Label: run.label,
        Trigger: run.trigger,
        Key: run.key,
        "Child of": run.parent && <RunLink id={run.parent} />,
        "Rerun of": run.rerun_of && (
          <>
            <RunLink id={run.rerun_of} /> ·{" "}
            <Link to={to("runs", run.rerun_of, "diff", run.id)}>what differs</Link>
          </>
        ),
      }}
    />
  );
}

function Cause({ run, onSelect }: { run: Overview; onSelect: (step: string) => void }) {
  const step = run.error?.step;
  return (
    <Notice tone={run.status === "failed" ? "bad" : "neutral"}>
      <div className="row">
        <span className="grow data">{run.error?.message}</span>
        {step && <Button onClick={() => onSelect(step)}>Look at {step}</Button>}
      </div>
    </Notice>
  );
}
