import { QueryCache, QueryClient, type QueryFilters } from "@tanstack/react-query";
import { ApiError } from "./client";

export const VISITOR = ["visitor"];

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ApiError && statuses.includes(error.status);
}

export const queries: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    onError: (error) => {
      if (hasStatus(error, 401)) void queries.invalidateQueries({ queryKey: VISITOR });
    },
  }),
  defaultOptions: {
    // The server is often on this machine, where being offline does not matter.
    queries: {
      networkMode: "always",
      retry: (failures, error) => failures < 2 && hasStatus(error, 0, 429, 503),
    },
    mutations: { networkMode: "always" },
  },
});

/** Invalidating does not repeat a first read that is under way, whose answer may be too early. */
export async function readAgain(filters: QueryFilters = {}) {
  const underWay = queries.getQueryCache().findAll({ ...filters, fetchStatus: "fetching" });
  const early = new Set<unknown>(underWay.filter(({ state }) => state.data === undefined));
  await queries.invalidateQueries(filters);
  await queries.invalidateQueries({ predicate: (query) => early.has(query) });
}
