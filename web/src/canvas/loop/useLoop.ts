import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useEffect, useMemo, useState } from "react";
import type { Arguments } from "../../api/client";
import { useAction, useApi, useGet } from "../../api/hooks";
import { hasStatus, readAgain } from "../../api/queries";
import { usePlace } from "../../app/place";
import { isSame } from "../../forms/schema";
import { refreshOf } from "../../pages/runs/overview";
import { essenceOf } from "../document";
import type { Check } from "../draft/useCheck";
import type { Draft } from "../draft/useDraft";
import type { Keys, Step } from "../steps";

type Fresh = Pick<Arguments<"post", "runs">, "dry_run" | "trigger" | "event">;
type Again = Partial<
  Pick<Arguments<"post", "runs/{run}/rerun">, "inputs" | "from_step" | "repeat" | "set" | "dry_run">
>;

/** One person's own, so that no breakpoint is published by mistake. */
interface Trial {
  run?: string;
  breaks: string[];
  inputs: Keys;
}

function keep(storage: Storage, key: string, value: unknown) {
  try {
    storage.setItem(key, JSON.stringify(value));
  } catch {
    // With no room, it lasts until the page is closed.
  }
}

function useTrial(name: string) {
  const { workspace, environment, visitor } = usePlace();
  const key = JSON.stringify(["falaj.trial", workspace, environment, visitor.name, name]);
  const [trial, setTrial] = useState<Trial>(() => ({
    inputs: {},
    ...JSON.parse(sessionStorage.getItem(key) ?? "{}"),
    breaks: JSON.parse(localStorage.getItem(key) ?? "[]"),
  }));
  const { run, inputs, breaks } = trial;
  // Inputs may be private, so only the breakpoints outlive the tab.
  useEffect(() => keep(sessionStorage, key, { run, inputs }), [key, run, inputs]);
  useEffect(() => keep(localStorage, key, breaks), [key, breaks]);
  return [trial, (changed: Partial<Trial>) => setTrial((old) => ({ ...old, ...changed }))] as const;
}

/** The run that the canvas shows, how the draft stands to it, and how to make the next. */
export function useLoop(draft: Draft, steps: Step[], { sound, isFaulty }: Check) {
  const api = useApi();
  const [trial, change] = useTrial(draft.name);
  const id = trial.run ?? "";
  const overview = useGet(
    "runs/{run}/overview",
    { run: id },
    {
      enabled: id !== "",
      refetchInterval: ({ state }) => (state.data ? refreshOf(state.data) : false),
      placeholderData: keepPreviousData,
    },
  );
  const run = id && !hasStatus(overview.error, 404) ? overview.data : undefined;
  useEffect(() => {
    if (run) void readAgain({ queryKey: ["runs/{run}/steps/{step}"] });
  }, [run]);

  const isAtWork = run?.status === "running" || run?.status === "queued";
  const doubts = useQuery({
    queryKey: ["stale", id, run?.status, run?.tallies, sound],
    queryFn: async () =>
      sound && { id, of: await api.post("runs/{run}/stale", { run: id, ...sound }) },
    enabled: Boolean(run && sound && !isAtWork),
    placeholderData: keepPreviousData,
    gcTime: 0,
  }).data;
  const reasons = doubts?.id === run?.id ? doubts?.of : undefined;
  const stale = useMemo(() => new Map(Object.entries(reasons ?? {})), [reasons]);

  const ran = useGet(
    "runs/{run}/source",
    { run: id },
    { enabled: id !== "", staleTime: "static", select: essenceOf },
  ).data;
  const isOther = useMemo(() => ran && sound && !isSame(ran, essenceOf(sound)), [ran, sound]);
  const isEdited = Boolean(isFaulty || isOther);

  const { source: pipeline, files } = draft.content;
  const breaks = trial.breaks.filter((name) => steps.some((step) => step.name === name));
  const sent = { pipeline, files, breaks };
  const start = useAction(
    async (api, options: Fresh & { inputs: Keys }) =>
      change({ run: (await api.post("runs", { ...sent, ...options })).id }),
    { showsError: true },
  );
  const rerun = useAction(
    async (api, options: Again) => {
      const asked = { run: id, dry_run: run?.dry_run, ...sent, ...options };
      change({ run: (await api.post("runs/{run}/rerun", asked)).id });
    },
    { showsError: true },
  );
  return { trial, change, run, error: overview.error, isAtWork, stale, isEdited, start, rerun };
}
