import type { ReactNode } from "react";
import { Exact } from "./exact.js";

interface Props {
  /** Missing once it has been forgotten. */
  text?: string | null;
  struck?: boolean;
  /** Where it is from. */
  children: ReactNode;
}

/** A stored message or memory. */
export function Quote({ text, struck, children }: Props): ReactNode {
  return (
    <figure className={struck ? "quote struck" : "quote"}>
      {typeof text === "string" && (
        <blockquote>
          <Exact text={text} />
        </blockquote>
      )}
      <figcaption className="meta">{children}</figcaption>
    </figure>
  );
}
