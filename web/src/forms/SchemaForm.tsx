import { Braces } from "lucide-react";
import { type ComponentType, type ReactNode, use, useId, useState } from "react";
import { Button } from "../ui";
import { AssistContext } from "./assist";
import { Add, List, Mapping } from "./collections";
import { Prose } from "./Prose";
import { Box, Choice, type ControlProps } from "./scalars";
import {
  asList,
  asMapping,
  fits,
  isNested,
  isTemplate,
  type JsonSchema,
  optionsOf,
  shapeOf,
  titleOf,
  variantsOf,
} from "./schema";
import "./forms.css";

export type { JsonSchema };

export interface Problem {
  path: (string | number)[];
  message: string;
}

interface Props {
  schema: JsonSchema;
  value: unknown;
  onChange: (value: unknown) => void;
  /** Each is shown under the field that its path begins with. */
  problems?: Problem[];
  /** The fields that are never templates. */
  verbatim?: string[];
  /** In a pipeline: the optional fields that show before they are asked for. */
  upfront?: string[];
  /** The words on the list of the others. */
  more?: string;
}

/** The fields alone: its caller has the `form` and the button. */
export function SchemaForm({ schema, ...rest }: Props) {
  const [first = {}] = optionsOf(schema, schema);
  if (shapeOf(first) === "fields") return <Fields {...rest} schema={first} root={schema} />;
  const { value, onChange } = rest;
  return <Labelled name="value" {...{ schema, value, onChange }} root={schema} />;
}

const FEW = 5;

function Fields(props: Props & { root: JsonSchema }) {
  const { schema, root, onChange, problems = [], verbatim = [], upfront = [] } = props;
  const value = asMapping(props.value);
  const known = asMapping(schema.properties);
  const required = asList(schema.required);
  const isInPipeline = use(AssistContext) !== null;
  const [revealed, setRevealed] = useState<string[]>([]);
  const strangers = schema.additionalProperties === false ? Object.keys(value) : [];
  const keys = [...new Set([...Object.keys(known), ...strangers])];
  const isAll = !isInPipeline || keys.length <= FEW;
  const isShown = (key: string) =>
    isAll || key in value || [upfront, required, revealed].some((some) => some.includes(key));
  const hidden = keys.filter((key) => !isShown(key));
  const rank = (key: string) => Number(!(isInPipeline && required.includes(key)));
  const shown = keys.filter(isShown).sort((one, other) => rank(one) - rank(other));

  const set = (key: string, next: unknown) => {
    if (!revealed.includes(key)) setRevealed([...revealed, key]);
    const entries = Object.entries({ ...value, [key]: next });
    onChange(Object.fromEntries(entries.filter(([, one]) => one !== undefined)));
  };
  return (
    <div className="stack fields">
      {shown.map((key) => (
        <Labelled
          key={key}
          name={key}
          root={root}
          schema={asMapping(known[key])}
          value={Object.hasOwn(value, key) ? value[key] : undefined}
          required={required.includes(key)}
          verbatim={verbatim.includes(key)}
          problems={problems.filter(({ path }) => path[0] === key)}
          onChange={(next) => set(key, next)}
        />
      ))}
      {hidden.length > 0 && (
        <select
          className="more"
          aria-label={`Add to ${schema.title ?? "the settings"}`}
          value=""
          onChange={({ target }) => setRevealed([...revealed, target.value])}
        >
          <option value="">{props.more ?? "Add a setting…"}</option>
          {hidden.map((key) => (
            <option key={key} value={key}>
              {titleOf(key, asMapping(known[key]))}
            </option>
          ))}
        </select>
      )}
    </div>
  );
}

const VARIANT_NAMES = { list: "A list", mapping: "By name", fields: "In detail" };

type LabelledProps = Omit<ControlProps, "label"> & { name: string; problems?: Problem[] };

function Labelled({ problems = [], ...props }: LabelledProps) {
  const { name, schema, root, value, onChange, required, verbatim } = props;
  const id = useId();
  const label = titleOf(name, schema);
  const options = optionsOf(schema, root);
  const variants = variantsOf(options);
  const [chosen, choose] = useState(0);
  const [wantsTemplate, setWantsTemplate] = useState(false);
  const fitting = value == null ? chosen : variants.findIndex((one) => fits(one, value));
  const variant = variants[fitting] ?? {};
  const mayBeTemplate =
    use(AssistContext) !== null &&
    !verbatim &&
    !ownControl(schema) &&
    variants.every((one) => !["text", "number", "any"].includes(shapeOf(one)));
  const asTemplate = mayBeTemplate && (wantsTemplate || isTemplate(value));
  const description = schema.description ?? options[0]?.description;
  return (
    <div className="field" data-faulty={problems.length > 0}>
      <div className="heading">
        <label htmlFor={id} className="data">
          {label}
        </label>
        {required && <span className="muted">required</span>}
        <span className="grow" />
        {variants.length > 1 && !asTemplate && (
          <select
            aria-label={`Form of ${label}`}
            value={Math.max(fitting, 0)}
            onChange={({ target }) => {
              choose(Number(target.value));
              onChange(undefined);
            }}
          >
            {variants.map((one, at) => (
              <option key={JSON.stringify(one)} value={at}>
                {VARIANT_NAMES[shapeOf(one) as "list"] ?? "One value"}
              </option>
            ))}
          </select>
        )}
        {mayBeTemplate && (
          <Button
            kind="quiet"
            icon={Braces}
            label={`Use a template for ${label}`}
            aria-pressed={asTemplate}
            onClick={() => {
              setWantsTemplate(!asTemplate);
              if (isTemplate(value)) onChange(undefined);
            }}
          />
        )}
      </div>
      <Control {...props} {...{ id, label }} schema={asTemplate ? {} : variant} />
      {problems.map(({ message }) => (
        <small key={message} className="fault data">
          {message}
        </small>
      ))}
      {typeof description === "string" && (
        <small>
          <Prose text={description} />
        </small>
      )}
    </div>
  );
}

/** A caller may put a component in a schema, under `control`. No JSON can hold one. */
function ownControl({ control }: JsonSchema) {
  return typeof control === "function" ? (control as ComponentType<ControlProps>) : undefined;
}

function Control(props: ControlProps) {
  const { schema, root, value, onChange, label, required, verbatim } = props;
  const isInPipeline = use(AssistContext) !== null;
  const shape = shapeOf(schema);
  const Own = ownControl(schema);
  if (Own) return <Own {...props} />;
  if (shape === "choice" || shape === "flag") return <Choice {...props} />;
  if (!isNested(schema)) return <Box {...props} />;
  if (shape === "fields") {
    return (
      <Group {...props} isOpen={required || value != null}>
        <Fields
          {...{ root, value }}
          verbatim={verbatim ? Object.keys(asMapping(schema.properties)) : []}
          schema={{ ...schema, title: label }}
          upfront={asList(schema.upfront).map(String)}
          onChange={(next) =>
            onChange(required || Object.keys(asMapping(next)).length ? next : undefined)
          }
        />
      </Group>
    );
  }
  const inner = shape === "list" ? schema.items : schema.additionalProperties;
  const variants = variantsOf(optionsOf(inner, root));
  const item = (given: Pick<ControlProps, "value" | "onChange" | "label">) => {
    const found = variants.find((one) => given.value == null || fits(one, given.value)) ?? {};
    const isCondition = isInPipeline && shapeOf(found) === "flag";
    const own = isCondition ? { examples: ["{{ data | length > 0 }}"] } : found;
    return <Control {...given} {...{ root, verbatim }} schema={own} required={isNested(own)} />;
  };
  if (shape === "list") return <List {...props}>{item}</List>;
  return (
    <Mapping {...props} blank={shapeOf(variants[0] ?? {}) === "fields" ? {} : ""}>
      {item}
    </Mapping>
  );
}

/** An optional group stays shut, or its required fields would stop the form from being sent. */
function Group({
  label,
  isOpen,
  children,
}: {
  label: string;
  isOpen: boolean;
  children: ReactNode;
}) {
  const [isOpened, setOpened] = useState(isOpen);
  if (!isOpen && !isOpened) return <Add label={label} onClick={() => setOpened(true)} />;
  return <fieldset aria-label={label}>{children}</fieldset>;
}
