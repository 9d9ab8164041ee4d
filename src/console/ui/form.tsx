import type { ReactNode } from "react";
import { focusFirstField, submitOnModEnter } from "./keyboard.js";

interface Props {
  label: string;
  onSubmit(): void;
  /** Takes the focus when it appears. */
  focus?: boolean;
  className?: string;
  children: ReactNode;
}

export function Form({ label, onSubmit, focus, className = "stack", children }: Props): ReactNode {
  return (
    <form
      aria-label={label}
      className={className}
      ref={focus ? focusFirstField : undefined}
      onKeyDown={submitOnModEnter}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
    >
      {children}
    </form>
  );
}
