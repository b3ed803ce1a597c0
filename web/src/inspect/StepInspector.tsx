import { type ReactNode, useState } from "react";
import type { Schemas } from "../api/client";
import { useGet } from "../api/hooks";
import { asList, asMapping } from "../forms/schema";
import {
  Badge,
  Button,
  count,
  duration,
  Loaded,
  money,
  Notice,
  Status,
  Tabs,
  TextBlock,
  Time,
} from "../ui";
import { ValueView } from "./ValueView";
import { isTable } from "./values";
import { useWarnings } from "./warnings";
import "./inspect.css";

type Detail = Schemas["StepForm"];

const TABS = {
  output: "Output",
  data: "Input",
  schema: "Schema",
  state: "State",
  settings: "Settings",
  logs: "Logs",
};
type Tab = keyof typeof TABS | "artifacts";

const UNSETTLED = ["pending", "running", "waiting"];
const LAST_INDEX = /\[(\d+)\](?!.*\[)/;
const LINES_AT_ONCE = 500;
const MOST_WARNINGS = 3;

interface Props {
  /** A run's id. */
  run: string;
  /** A step's path. */
  step: string;
  /** Buttons for the item that is shown, given its path. */
  actions?: (path: string, detail: Detail) => ReactNode;
}

export function StepInspector({ run, step, actions }: Props) {
  const [chosenTab, setTab] = useState<Tab>();
  const [item, setItem] = useState({ of: "", index: "" });
  const index = item.of === step ? item.index : LAST_INDEX.exec(step)?.[1];
  const path = step.replace(LAST_INDEX, `[${Number(index)}]`);
  const detail = useGet(
    "runs/{run}/steps/{step}",
    { run, step: path },
    { refetchInterval: ({ state }) => UNSETTLED.includes(state.data?.status ?? "") && 1000 },
  );
  const found = detail.data;
  const tab = chosenTab ?? (found?.status === "pending" ? "data" : "output");
  const hasArtifacts = Object.keys(asMapping(found?.artifacts)).length > 0;
  const tabs = { ...TABS, ...(hasArtifacts && { artifacts: "Artifacts" }) };
  return (
    <section className="inspector" aria-label={`Data of ${step}`}>
      <header className="row">
        <Tabs<Tab> label="The step's data" tabs={tabs} value={tab} onChange={setTab} />
        {index !== undefined && (
          <label className="row muted">
            Item
            <input
              type="number"
              min={0}
              value={index}
              onChange={({ target }) => setItem({ of: step, index: target.value })}
            />
          </label>
        )}
        <div className="row outcome">
          {found && <Facts {...found} />}
          {found && actions?.(path, found)}
        </div>
      </header>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <div tabIndex={0} className="shown" role="tabpanel" aria-label={tabs[tab]}>
        <Loaded query={detail}>
          {(found) => (
            <Shown key={`${run} ${path} ${tab} ${found.ended_at}`} {...{ run, tab, found }} />
          )}
        </Loaded>
      </div>
    </section>
  );
}

function Facts({ status, seconds, attempts, reused, cost }: Detail) {
  const facts = [
    seconds > 0 && duration(seconds),
    attempts > 1 && count(attempts, "attempt"),
    Number(cost.usd) > 0 && money(cost.usd ?? 0),
  ];
  return (
    <>
      <span className="muted">{facts.filter(Boolean).join(" · ")}</span>
      {reused && <Badge>reused</Badge>}
      <Status status={status} />
    </>
  );
}

function Shown({ run, tab, found }: { run: string; tab: Tab; found: Detail }) {
  const { step, status, error, reason, ran_because, progress } = found;
  if (tab === "logs") return <Logs {...found} />;
  if (tab === "schema") return <Schema {...found} />;
  if (tab !== "output") return <ValueView value={found[tab]} where={{ run, step, part: tab }} />;
  const chunks = asList(found.chunks);
  const isText = chunks.every((chunk) => typeof chunk === "string");
  return (
    <>
      {error && <Notice tone="bad">{error.message}</Notice>}
      {error?.traceback && <TextBlock value={error.traceback} />}
      <Warned run={run} found={found} />
      {status === "skipped" && <Notice>Skipped: {reason}</Notice>}
      {found.dry_run && <Notice>A dry run. This is what the step would have done.</Notice>}
      {ran_because && <p className="muted data">It ran, since {ran_because}.</p>}
      {status === "running" && progress && (
        <label className="row data">
          <progress value={progress.total ? progress.done : undefined} max={progress.total ?? 1} />
          {progress.message ?? count(progress.done)}
        </label>
      )}
      {status === "completed" ? (
        <ValueView value={found.output} where={{ run, step, part: "output" }} />
      ) : chunks.length ? (
        <TextBlock value={isText ? chunks.join("") : chunks} />
      ) : (
        !error && status !== "skipped" && <p className="muted">This step has given no output.</p>
      )}
    </>
  );
}

/** A reused step has no logs of its own, so its warnings are found in the run that computed it. */
function Warned({ run, found: { step, logs, reused } }: { run: string; found: Detail }) {
  const inherited = (useWarnings(reused ? run : undefined) ?? []).flatMap(({ first }) => first);
  const lines = reused
    ? inherited.filter(({ path }) => path === step)
    : logs.filter(({ level }) => level === "warning");
  const texts = [...new Set(lines.map(({ text }) => text))];
  const rest = texts.length - MOST_WARNINGS;
  return (
    <>
      {texts.slice(0, MOST_WARNINGS).map((text) => (
        <Notice key={text} tone="warn">
          {text}
        </Notice>
      ))}
      {rest > 0 && <p className="muted">Logs has {count(rest, "more warning")}.</p>}
    </>
  );
}

function Schema({ schema, output }: Detail) {
  if (!schema) return <p className="muted">A step has a schema once it has completed.</p>;
  if (!isTable(output)) return <TextBlock value={schema} />;
  return (
    <dl className="columns">
      {Object.entries(output.columns).map(([name, type]) => (
        <div key={name}>
          <dt className="data">{name}</dt>
          <dd className="mono muted data">{type}</dd>
        </div>
      ))}
    </dl>
  );
}

function Logs({ logs, history }: Detail) {
  const [shown, setShown] = useState(LINES_AT_ONCE);
  const failures = history.flatMap(({ number, ended_at, error }) =>
    error && ended_at
      ? [{ at: ended_at, level: "error", text: `Attempt ${number}: ${error.message}` }]
      : [],
  );
  const lines = [...logs, ...failures].sort(
    (one, other) => Date.parse(one.at) - Date.parse(other.at),
  );
  if (!lines.length) return <p className="muted">This step has logged nothing.</p>;
  return (
    <>
      {lines.length > shown && (
        <Button onClick={() => setShown(shown + LINES_AT_ONCE)}>Show earlier lines</Button>
      )}
      <ol className="log-lines mono">
        {lines.slice(-shown).map(({ at, level, text }, place) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: a line has nothing but its place
          <li key={place} data-level={level}>
            <Time at={at} />
            <span className="data grow">{text}</span>
          </li>
        ))}
      </ol>
    </>
  );
}
