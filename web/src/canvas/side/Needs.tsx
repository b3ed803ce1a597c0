import { X } from "lucide-react";
import { Button, Field } from "../../ui";
import { connect, disconnect, moveInto, needOf } from "../editing/commands";
import { useEditor } from "../editing/editor";
import { isInside, type Step } from "../steps";

/** A step's edges and its block, for those who do not drag. */
export function Needs({ step }: { step: Step }) {
  const editor = useEditor();
  const { draft, drawing, steps } = editor;
  const ports = [...drawing.boxes.values()]
    .filter(({ step: other }) => other.block === step.block && other.name !== step.name)
    .flatMap(({ step: { name: source }, hasPlainPort, routes }) =>
      [...(hasPlainPort ? [""] : []), ...routes, "error"].map((port) => ({ source, port })),
    )
    .filter((port) => !step.needs.includes(needOf(port)));
  const blocks = steps.filter(
    ({ isBlock, name }) => isBlock && name !== step.name && !isInside(name, step.name),
  );
  return (
    <>
      <div className="field">
        <span className="strong">Needs</span>
        <div className="row parents">
          {[...new Set(step.needs)].map((need) => (
            <span key={need} className="badge" data-tone="neutral">
              <bdi>{need}</bdi>
              <Button
                kind="quiet"
                icon={X}
                label={`Disconnect ${need}`}
                onClick={() => draft.edit((data) => disconnect(data, step.name, need))}
              />
            </span>
          ))}
          <select
            className="more"
            aria-label="Connect from"
            value=""
            disabled={!ports.length}
            onChange={({ target }) => {
              const port = ports.find((one) => needOf(one) === target.value);
              if (port) connect(editor, port, step.name);
            }}
          >
            <option value="">Connect from…</option>
            {ports.map(needOf).map((need) => (
              <option key={need}>{need}</option>
            ))}
          </select>
        </div>
      </div>
      {blocks.length > 0 && (
        <Field label="Inside">
          <select
            value={step.block}
            onChange={({ target }) => moveInto(editor, step.name, target.value)}
          >
            <option value="">No block</option>
            {blocks.map(({ name }) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </Field>
      )}
    </>
  );
}
