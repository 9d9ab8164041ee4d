import { type KeyboardEvent as ReactKeyboardEvent, useEffect, useEffectEvent } from "react";

const TYPING = "input:not([type=checkbox]), textarea, select";

/** Single keys, by `KeyboardEvent.key`. They rest while someone types or a dialog is open. */
export function useShortcuts(shortcuts: Record<string, (() => void) | undefined>): void {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    if (event.key !== "Escape" && event.target instanceof Element && event.target.matches(TYPING)) return;
    const act = shortcuts[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!act) return;
    event.preventDefault();
    act();
  });
  useEffect(() => {
    document.addEventListener("keydown", onKey);
    return () => document.removeEventListener("keydown", onKey);
  }, []);
}

/** For a form's `onKeyDown`: Ctrl+Enter or Cmd+Enter submits it from any field. */
export function submitOnModEnter(event: ReactKeyboardEvent<HTMLFormElement>): void {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  event.currentTarget.requestSubmit();
}

/** For a form's `ref`: puts the focus in its first field when it appears. */
export function focusFirstField(form: HTMLElement | null): void {
  form?.querySelector<HTMLElement>("input, textarea, select")?.focus();
}
