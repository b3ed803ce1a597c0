import { type FinalConnectionState, useReactFlow } from "@xyflow/react";
import { Plus, Workflow } from "lucide-react";
import { useCallback, useMemo, useRef, useState } from "react";
import { useWarnings } from "../../inspect/warnings";
import { Button, Dialog, Empty } from "../../ui";
import { Graph } from "../Graph";
import { boxAt, HEAD, WIDTH } from "../layout";
import { draftMarks } from "../marks";
import { BreakpointContext, portOf } from "../StepNode";
import { isInside } from "../steps";
import * as commands from "./commands";
import { useEditor } from "./editor";
import { DRAGGED_TYPE, Palette } from "./Palette";
import { Tools } from "./Tools";
import { useSight } from "./useSight";

export function Canvas() {
  const editor = useEditor();
  const { drawing, steps, check, loop, types, selection, select } = editor;
  const flow = useReactFlow();
  const [spot, setSpot] = useState<commands.Spot>();
  const { problems, cycles } = check;
  const { run, stale, trial } = loop;
  const warnings = useWarnings(run?.id, run?.status);
  const marks = useMemo(
    () => draftMarks({ steps, run, warnings, stale, problems, cycles, breaks: trial.breaks }),
    [steps, run, warnings, stale, problems, cycles, trial.breaks],
  );
  useSight(editor);

  // It stays the same function, or each edit would draw every step again.
  const latest = useRef(editor);
  latest.current = editor;
  const toggle = useCallback((name: string) => commands.toggleBreakpoint(latest.current, name), []);

  const pointOf = (event: { clientX: number; clientY: number }) =>
    flow.screenToFlowPosition({ x: event.clientX, y: event.clientY });

  /** An edge may be let go anywhere on a step. On the empty canvas, it asks for a new one. */
  const endEdge = (event: MouseEvent | TouchEvent, state: FinalConnectionState) => {
    const { isValid, fromHandle } = state;
    const pointer = "changedTouches" in event ? event.changedTouches[0] : event;
    if (isValid || !fromHandle || !pointer) return;
    const [at, own] = [pointOf(pointer), fromHandle.nodeId];
    const other = boxAt(drawing, at, ({ name }) => !isInside(own, name))?.step.name;
    const from = { source: own, port: portOf(fromHandle.id) };
    if (other === own) return;
    if (fromHandle.type === "target") {
      if (other) commands.connect(editor, { source: other, port: "" }, own);
    } else if (other) commands.connect(editor, from, other);
    else setSpot({ from, at: { x: at.x, y: at.y - HEAD / 2 } });
  };

  return (
    <section className="canvas" aria-label="Canvas">
      <BreakpointContext value={toggle}>
        <Graph
          {...{ drawing, marks, selection }}
          onSelection={select}
          onPlace={(places) => commands.move(editor, places)}
          onConnect={({ source, sourceHandle, target }) =>
            commands.connect(editor, { source, port: portOf(sourceHandle) }, target)
          }
          onConnectEnd={endEdge}
          onDragOver={(event) => event.preventDefault()}
          onDrop={(event) => {
            event.preventDefault();
            const name = event.dataTransfer.getData(DRAGGED_TYPE);
            const [type, { x, y }] = [types.find((one) => one.name === name), pointOf(event)];
            if (type) commands.add(editor, type, { at: { x: x - WIDTH / 8, y: y - HEAD / 2 } });
          }}
          tools={<Tools onAdd={() => setSpot({})} />}
        />
      </BreakpointContext>
      {!steps.length && (
        <Empty
          icon={Workflow}
          title="Begin with a step"
          action={
            <Button kind="primary" icon={Plus} onClick={() => setSpot({})}>
              Add the first step
            </Button>
          }
        >
          Most pipelines start by reading something. You can also drag a step here, or paste YAML.
        </Empty>
      )}
      {spot && (
        <Dialog title="Add a step" onClose={() => setSpot(undefined)}>
          <Palette
            onChoose={(type) => {
              commands.add(editor, type, spot);
              setSpot(undefined);
            }}
          />
        </Dialog>
      )}
    </section>
  );
}
