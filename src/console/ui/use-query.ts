import { useCallback, useEffect, useEffectEvent, useState } from "react";
import { asError } from "../api/http.js";

export interface Query<Data> {
  /** The last answer for this key. It stays while a refresh runs, and if one fails. */
  data?: Data;
  error?: Error;
  reload(): void;
}

/** How often a live view asks again. Any server process can answer, so nothing has to be shared between them. */
export const LIVE_MS = 2000;
const HIDDEN_TAB_MS = 30_000;

/** Loads when `key` changes and, with `everyMs`, again that long after each answer. A late answer is dropped. */
export function useQuery<Data>(key: string, load: () => Promise<Data>, everyMs?: number): Query<Data> {
  const [state, setState] = useState<{ key: string; data?: Data; error?: Error }>({ key });
  const [round, setRound] = useState(0);
  const reload = useCallback(() => setRound((count) => count + 1), []);
  const loadLatest = useEffectEvent(load);

  // A new `round` is what asks for a reload.
  useEffect(() => {
    let wanted = true;
    let timer: number | undefined;
    async function ask(): Promise<void> {
      try {
        const data = await loadLatest();
        if (wanted) setState({ key, data });
      } catch (error) {
        if (wanted) setState((last) => ({ ...(last.key === key && last), key, error: asError(error) }));
      }
      if (wanted && everyMs) timer = window.setTimeout(ask, document.hidden ? HIDDEN_TAB_MS : everyMs);
    }
    void ask();
    if (everyMs) document.addEventListener("visibilitychange", reload);
    return () => {
      wanted = false;
      window.clearTimeout(timer);
      document.removeEventListener("visibilitychange", reload);
    };
  }, [key, round, everyMs, reload]);

  return state.key === key ? { data: state.data, error: state.error, reload } : { reload };
}
