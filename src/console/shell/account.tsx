import { type ReactNode, useState } from "react";
import { Exact } from "../ui/exact.js";
import { Icon } from "../ui/icon.js";
import { useSession } from "./session.js";
import { applyTheme, storedTheme, THEMES } from "./theme.js";

export function Account(): ReactNode {
  const { me, signOut } = useSession();
  const [theme, setTheme] = useState(storedTheme);
  const next = THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length] ?? "system";
  const themeLabel = `Theme: ${theme}. Switch to ${next}`;

  function switchTheme(): void {
    applyTheme(next);
    setTheme(next);
  }

  return (
    <div className="account">
      <div className="who grow">
        <strong className="clip">
          <Exact text={me.name} />
        </strong>
        <span className="clip muted">
          {me.role} · <Exact text={me.tenantId} />
        </span>
      </div>
      <button
        type="button"
        className="button quiet square"
        aria-label={themeLabel}
        title={themeLabel}
        onClick={switchTheme}
      >
        <Icon name={theme} />
      </button>
      <button
        type="button"
        className="button quiet square"
        aria-label="Sign out"
        title="Sign out"
        onClick={() => signOut()}
      >
        <Icon name="leave" />
      </button>
    </div>
  );
}
