import { Handle, type Node, type NodeProps, Position } from "@xyflow/react";
import { CircleAlert, TriangleAlert } from "lucide-react";
import { createContext, memo, use } from "react";
import { isSame } from "../forms/schema";
import { Badge, Status } from "../ui";
import { iconOf } from "./icons";
import { type Box, dropOf, HEAD } from "./layout";
import type { Marks } from "./marks";

type Shown = Pick<Box, "routes" | "hasPlainPort" | "hasErrorEdge" | "width" | "height"> &
  Marks & { id: string; uses: string; isBlock: boolean; isEmpty: boolean; hasCondition: boolean };
export type StepFlowNode = Node<{ shown: Shown }, "step">;

export const BreakpointContext = createContext<((name: string) => void) | undefined>(undefined);

const PORT = 12;
/** A handle's id may not be empty. */
export const handleOf = (port: string) => `:${port}`;
export const portOf = (handle?: string | null) => handle?.slice(1) ?? "";

/** Given to the graph, which then need not measure steps that are out of sight. */
export function portsOf({ width, height, routes, hasPlainPort }: Shown) {
  const port = (id: string, position: Position, x: number, y: number) => ({
    ...{ id, position, x: x - PORT / 2, y: y - PORT / 2, width: PORT, height: PORT },
    type: id === "in" ? ("target" as const) : ("source" as const),
  });
  const right = (name: string, y: number) => port(handleOf(name), Position.Right, width, y);
  return [
    port("in", Position.Left, 0, HEAD / 2),
    ...(hasPlainPort ? [right("", HEAD / 2)] : []),
    ...routes.map((route, at) => right(route, HEAD / 2 + dropOf(at))),
    port(handleOf("error"), Position.Bottom, width - 28, height),
  ];
}

const TITLES: Record<string, string> = { in: "Input", ":": "Output", ":error": "If it fails" };

function StepNode({ id: name, data: { shown }, isConnectable }: NodeProps<StepFlowNode>) {
  const { id, uses, status, note, stale, problem, routes, route, hasBreakpoint = false } = shown;
  const toggle = use(BreakpointContext);
  const Icon = iconOf(uses);
  return (
    <div
      className={shown.isBlock ? "step-box holds" : "step-box"}
      data-status={status}
      data-stale={Boolean(stale)}
      data-faulty={Boolean(problem)}
      data-cycle={shown.cycle !== undefined}
      data-handled={shown.hasErrorEdge}
    >
      <div className="head">
        <span className="tile">
          <Icon />
        </span>
        <span className="grow">
          <strong className="clipped" title={id}>
            <bdi>{id}</bdi>
          </strong>
          <span className="clipped muted">
            {uses}
            {shown.hasCondition && " · if"}
          </span>
        </span>
        {shown.warning !== undefined && !problem && (
          <span
            className="warning"
            role="img"
            aria-label={`Warning: ${shown.warning}`}
            title={shown.warning}
          >
            <TriangleAlert />
          </span>
        )}
        {problem && (
          <span className="problem" role="img" aria-label={problem} title={problem}>
            <CircleAlert />
          </span>
        )}
      </div>
      {routes.map((one) => (
        <div key={one} className="route clipped" data-taken={one === route}>
          <bdi>{one}</bdi>
        </div>
      ))}
      {shown.isEmpty && <p className="hollow muted">Drop steps here</p>}
      <div className="marks" title={stale && `Stale, since ${stale}.`}>
        {note && !stale && <Badge>{note}</Badge>}
        {stale ? <Badge tone="warn">stale</Badge> : status && <Status status={status} />}
      </div>
      {toggle && (
        <button
          type="button"
          className="breakpoint nodrag"
          tabIndex={-1}
          title="Stop before this step (B)"
          aria-label={`Breakpoint before ${name}`}
          aria-pressed={hasBreakpoint}
          onClick={(event) => {
            event.stopPropagation();
            toggle(name);
          }}
        />
      )}
      {portsOf(shown).map(({ id, type, position, x, y, width, height }) => (
        <Handle
          key={id}
          {...{ id, type, position, isConnectable }}
          title={TITLES[id]}
          style={{ left: x, top: y, width, height }}
        />
      ))}
    </div>
  );
}

export const NODE_TYPES = {
  step: memo(
    StepNode,
    (old, now) => old.isConnectable === now.isConnectable && isSame(old.data, now.data),
  ),
};
