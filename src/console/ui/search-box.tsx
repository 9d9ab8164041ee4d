import { type ReactNode, useEffect, useState } from "react";
import { Icon } from "./icon.js";

const PAUSE_MS = 300;

/** Reports its text once the typing pauses. */
export function SearchBox({ label, onSearch }: { label: string; onSearch(text: string): void }): ReactNode {
  const [text, setText] = useState("");
  useEffect(() => {
    const timer = window.setTimeout(() => onSearch(text.trim()), PAUSE_MS);
    return () => window.clearTimeout(timer);
  }, [text, onSearch]);
  return (
    <div className="search">
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={text}
        onChange={({ target }) => setText(target.value)}
      />
    </div>
  );
}
