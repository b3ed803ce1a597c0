/** What a step type's schema cannot say about its form. */

import { asMapping, type JsonSchema } from "../../forms/schema";
import type { StepType } from "../editing/editor";
import { AnswerFields } from "./declaring";

/** Settings that are optional, but that most steps of the type have. */
const USUAL: Record<string, string[] | undefined> = {
  agent: ["tools"],
  "excel.read": ["sheet"],
  "http.request": ["method", "connection"],
  llm: ["schema"],
  "outlook.read": ["folder", "only_new"],
  "outlook.send": ["to", "text"],
  "sharepoint.read": ["site", "path"],
  "sharepoint.write": ["site", "path"],
  "sql.write": ["connection", "mode"],
  "whatsapp.send": ["text"],
};
/** The same for the groups of fields within the settings, by their names in `$defs`. */
const USUAL_WITHIN: Record<string, string[] | undefined> = { Tool: ["function", "effect"] };
const HOLDS_A_SCHEMA: Record<string, string | undefined> = {
  agent: "schema",
  approval: "form",
  llm: "schema",
};

export function formOf({ name, settings }: StepType): { schema: JsonSchema; upfront: string[] } {
  const properties = { ...asMapping(settings.properties) };
  const key = HOLDS_A_SCHEMA[name];
  if (key) {
    properties[key] = {
      description: asMapping(properties[key]).description,
      control: AnswerFields,
    };
  }
  const upfront = USUAL[name] ?? (settings.required ? [] : Object.keys(properties).slice(0, 2));
  const $defs = Object.fromEntries(
    Object.entries(asMapping(settings.$defs)).map(([group, schema]) => [
      group,
      { ...asMapping(schema), upfront: USUAL_WITHIN[group] },
    ]),
  );
  return { schema: { ...settings, properties, $defs, title: "the settings" }, upfront };
}
