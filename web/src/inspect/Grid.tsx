import { keepPreviousData } from "@tanstack/react-query";
import { ChevronFirst, ChevronLast, ChevronLeft, ChevronRight, Download } from "lucide-react";
import { useState } from "react";
import type { Arguments, Schemas } from "../api/client";
import { useApi, useGet } from "../api/hooks";
import { Button, count, Dialog, Loaded, TextBlock } from "../ui";

export type Whereabouts = Omit<Arguments<"get", "runs/{run}/table/summary">, "env">;

const PAGE = 50;
const LONG_CELL = 60;
/** Drawing every cell of a very wide table would stall the page. */
const MOST_CELLS = 10_000;

export function Grid({ where, width }: { where: Whereabouts; width: number }) {
  const limit = Math.max(5, Math.min(PAGE, Math.floor(MOST_CELLS / (width || 1))));
  const [offset, setOffset] = useState(0);
  const [opened, setOpened] = useState<{ title: string; text: string }>();
  const api = useApi();
  const page = useGet(
    "runs/{run}/table",
    { ...where, offset, limit },
    { placeholderData: keepPreviousData },
  );
  const summaries = useGet("runs/{run}/table/summary", where, {
    enabled: page.data !== undefined,
    refetchOnWindowFocus: false,
  });
  const isWholeOutput = where.part === "output" && !where.within;
  return (
    <Loaded query={page}>
      {({ columns, rows, total, offset: first }) => (
        <div className="grid">
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
          <section className="cells" tabIndex={0} aria-label={`Table ${where.within ?? ""}`}>
            <table>
              <thead>
                <tr>
                  <th className="number muted">#</th>
                  {columns.map(({ name, type, is_number }, at) => (
                    <th key={name} className={is_number ? "number" : undefined}>
                      <bdi>{name}</bdi>
                      <small className="clipped" title={type}>
                        {type.replace(/\(.*/s, "")}
                      </small>
                      <Summary of={summaries.data?.[at]} />
                    </th>
                  ))}
                </tr>
              </thead>
              <tbody>
                {rows.map((row, at) => (
                  // biome-ignore lint/suspicious/noArrayIndexKey: a row has nothing but its place
                  <tr key={at}>
                    <td className="number muted">{count(first + at + 1)}</td>
                    {columns.map(({ name, is_number }, column) => (
                      <Cell
                        key={name}
                        text={row[column] ?? null}
                        isNumber={is_number}
                        onOpen={(text) => setOpened({ title: name, text })}
                      />
                    ))}
                  </tr>
                ))}
              </tbody>
            </table>
          </section>
          <div className="row grid-pages">
            <span className="grow muted clipped">
              {count(total, "row")}, {count(columns.length, "column")}
            </span>
            {total > limit && <Pager {...{ offset, limit, total }} onChange={setOffset} />}
            {isWholeOutput && (
              <a
                className="button quiet"
                href={api.url("runs/{run}/output", {
                  run: where.run,
                  step: where.step,
                  format: "csv",
                })}
                download
              >
                <Download /> CSV
              </a>
            )}
          </div>
          {opened && (
            <Dialog title={opened.title} wide onClose={() => setOpened(undefined)}>
              <TextBlock value={opened.text} />
            </Dialog>
          )}
        </div>
      )}
    </Loaded>
  );
}

function Cell(props: { text: string | null; isNumber: boolean; onOpen: (text: string) => void }) {
  const { text, isNumber, onOpen } = props;
  const isLong = text && (text.length > LONG_CELL || text.includes("\n"));
  return (
    <td dir={isNumber ? undefined : "auto"} className={isNumber ? "number" : undefined}>
      {text === null && <i className="muted">null</i>}
      {isLong ? (
        <button type="button" title="Show all of it" onClick={() => onOpen(text)}>
          {[...text.slice(0, 2 * LONG_CELL).replace(/\s+/g, " ")].slice(0, LONG_CELL).join("")}…
        </button>
      ) : (
        text
      )}
    </td>
  );
}

function Summary({ of }: { of?: Schemas["ColumnSummary"] }) {
  const { nulls = 0, distinct, is_estimate, least, most, mean } = of ?? {};
  const counts = [
    distinct != null && `${is_estimate ? "about " : ""}${count(distinct)} distinct`,
    nulls > 0 && `${count(nulls)} null`,
  ];
  const average = mean == null ? "" : `, mean ${Number(mean.toPrecision(6))}`;
  return (
    <>
      <small className="clipped">{counts.filter(Boolean).join(", ")}</small>
      <small className="clipped" title={least == null ? "" : `${least} to ${most}${average}`}>
        {least != null && (
          <>
            <bdi>{least}</bdi> to <bdi>{most}</bdi>
            {average}
          </>
        )}
      </small>
    </>
  );
}

interface PagerProps {
  offset: number;
  limit: number;
  total: number;
  onChange: (offset: number) => void;
}

function Pager({ offset, limit, total, onChange }: PagerProps) {
  const last = Math.floor((total - 1) / limit) * limit;
  const go = (label: string, icon: typeof ChevronLeft, to: number, disabled: boolean) => (
    <Button kind="quiet" {...{ label, icon, disabled }} onClick={() => onChange(to)} />
  );
  return (
    <div className="row turning">
      {go("First page", ChevronFirst, 0, offset === 0)}
      {go("Previous page", ChevronLeft, Math.max(offset - limit, 0), offset === 0)}
      <input
        key={offset}
        aria-label="Go to row"
        title="Go to row"
        inputMode="numeric"
        defaultValue={count(offset + 1)}
        onKeyDown={({ key, currentTarget }) => {
          const row = Number(currentTarget.value.replace(/[\s,]/g, ""));
          if (key === "Enter" && Number.isInteger(row)) {
            onChange(Math.min(Math.max(row, 1), total) - 1);
          }
        }}
      />
      {go("Next page", ChevronRight, offset + limit, offset + limit >= total)}
      {go("Last page", ChevronLast, last, offset + limit >= total)}
    </div>
  );
}
