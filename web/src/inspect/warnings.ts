import { useQuery } from "@tanstack/react-query";
import type { Schemas } from "../api/client";
import { useApi } from "../api/hooks";

export type Warnings = Schemas["StepWarnings"][];

/** Finding them reads the run's logs, so they are read again only when `standing` changes. */
export function useWarnings(run: string | undefined, standing?: string): Warnings | undefined {
  const api = useApi();
  return useQuery({
    queryKey: ["warnings", run, standing],
    queryFn: () => api.get("runs/{run}/warnings", { run: run ?? "" }),
    enabled: run !== undefined,
  }).data;
}
