import { type UseQueryOptions, useMutation, useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { usePlace } from "../app/place";
import { toast } from "../ui/toast";
import { type Api, type Arguments, apiFor, type Path, type Result } from "./client";
import { readAgain } from "./queries";

export function useApi(): Api {
  const { workspace, environment } = usePlace();
  return useMemo(() => apiFor({ workspace, environment }), [workspace, environment]);
}

type Options<T> = Omit<UseQueryOptions<T>, "queryKey" | "queryFn">;

/** Reads a route, such as `useGet("runs/{run}", { run })`. */
export function useGet<P extends Path<"get">>(
  path: P,
  given: Arguments<"get", P>,
  options: Options<Result<"get", P>> = {},
) {
  const api = useApi();
  const { workspace, environment } = usePlace();
  return useQuery<Result<"get", P>>({
    queryKey: [path, given, workspace, environment],
    queryFn: () => api.get(path, given),
    ...options,
  });
}

interface ActionOptions<T> {
  /** What to say when it has worked. */
  done?: string | ((result: T) => string);
  /** The caller shows `error` itself, as a form does. Otherwise a toast does. */
  showsError?: boolean;
}

/** Changes something, and then reads again what is on the page. */
export function useAction<T, Given = void>(
  act: (api: Api, given: Given) => Promise<T>,
  { done, showsError }: ActionOptions<T> = {},
) {
  const api = useApi();
  return useMutation({
    mutationFn: (given: Given) => act(api, given),
    onSuccess: (result) => done && toast(typeof done === "string" ? done : done(result)),
    onError: (error) => showsError || toast(error.message, "bad"),
    onSettled: () => void readAgain(),
  });
}
