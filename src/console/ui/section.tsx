import type { ReactNode } from "react";

export function Section({ title, hint, children }: { title: string; hint?: string; children: ReactNode }): ReactNode {
  return (
    <section className="section" aria-label={title}>
      <header>
        <h3>{title}</h3>
        {hint && <span className="muted">{hint}</span>}
      </header>
      {children}
    </section>
  );
}
