import { ReactFlowProvider } from "@xyflow/react";
import { useMemo } from "react";
import { useGet } from "../api/hooks";
import { useWarnings } from "../inspect/warnings";
import { Loaded } from "../ui";
import { read } from "./document";
import { Graph } from "./Graph";
import { draw } from "./layout";
import { marksOf, type Overview, pathOf } from "./marks";
import { nameOfPath, stepsOf } from "./steps";

interface Props {
  run: Overview;
  /** A step's path. */
  selected: string | null;
  onSelect: (step: string | null) => void;
}

/** Fills its parent, which has a height. */
export function RunGraph(props: Props) {
  const stored = useGet("runs/{run}/source", { run: props.run.id }, { staleTime: "static" });
  return (
    <Loaded query={stored}>
      {({ source }) => (
        <ReactFlowProvider key={props.run.id}>
          <Drawn {...props} source={source} />
        </ReactFlowProvider>
      )}
    </Loaded>
  );
}

function Drawn({ run, selected, onSelect, source }: Props & { source: string }) {
  const drawing = useMemo(() => draw(stepsOf(read(source).data)), [source]);
  const warnings = useWarnings(run.id, run.status);
  const marks = useMemo(() => marksOf(run, warnings), [run, warnings]);
  const selection = useMemo(() => (selected ? [nameOfPath(selected)] : []), [selected]);
  return (
    <Graph
      {...{ drawing, marks, selection }}
      onSelection={(names) => {
        const name = names.findLast((one) => marks.has(one));
        onSelect(name ? pathOf(run, name) : null);
      }}
    />
  );
}
