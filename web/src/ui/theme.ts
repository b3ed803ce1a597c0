import { useSyncExternalStore } from "react";

type Theme = "light" | "dark";

const KEY = "falaj.theme";
// A new one each time, since Chromium tells no listener of a change that was read first.
const system = () => matchMedia("(prefers-color-scheme: dark)");
const listeners = new Set<() => void>();

/** CodeMirror's styles need it: `EditorView.cspNonce.of(cspNonce)`. */
export const cspNonce = document.querySelector<HTMLElement>("[property=csp-nonce]")?.nonce ?? "";

function current(): Theme {
  return (localStorage.getItem(KEY) as Theme | null) ?? (system().matches ? "dark" : "light");
}

function apply() {
  document.documentElement.dataset.theme = current();
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** Choosing the system's own theme follows the system again. */
export function setTheme(theme: Theme) {
  localStorage.removeItem(KEY);
  if (theme !== current()) localStorage.setItem(KEY, theme);
  apply();
}

export function useTheme(): Theme {
  return useSyncExternalStore(subscribe, current);
}

system().addEventListener("change", apply);
apply();
