import { useRef, useState } from "react";
import { asError } from "../api/http.js";

export interface Task {
  busy: boolean;
  error?: Error;
  /** Does nothing while earlier work runs, so a double click sends one request. */
  run(work: () => Promise<unknown>): Promise<void>;
  clear(): void;
}

/** Work that a person starts, and how it went. */
export function useTask(): Task {
  const [state, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  const running = useRef(false);
  return {
    ...state,
    clear: () => setState({ busy: running.current }),
    async run(work) {
      if (running.current) return;
      running.current = true;
      setState({ busy: true });
      try {
        await work();
        setState({ busy: false });
      } catch (error) {
        setState({ busy: false, error: asError(error) });
      } finally {
        running.current = false;
      }
    },
  };
}
