import type { ReactNode } from "react";
import type { Tone } from "./badge.js";
import { Exact } from "./exact.js";

interface Props {
  /** Missing once it has been forgotten. */
  text?: string | null;
  /** Highlighted where it first occurs. */
  match?: string;
  /** The colour of the highlight. */
  tone?: Tone;
  struck?: boolean;
  /** Where it is from. */
  children: ReactNode;
}

function Highlighted({ text, match }: { text: string; match?: string }): ReactNode {
  // Not the 12 of 1200.
  const isWhole = (at: number): boolean => !/\w/.test(text.charAt(at - 1) + text.charAt(at + (match?.length ?? 0)));
  let at = match ? text.indexOf(match) : -1;
  while (match && at >= 0 && !isWhole(at)) at = text.indexOf(match, at + 1);
  if (!match || at < 0) return <Exact text={text} />;
  return (
    <>
      <Exact text={text.slice(0, at)} />
      <mark className="match">
        <Exact text={match} />
      </mark>
      <Exact text={text.slice(at + match.length)} />
    </>
  );
}

/** A stored message or memory. */
export function Quote({ text, match, tone = "good", struck, children }: Props): ReactNode {
  return (
    <figure className={`quote ${tone}${struck ? " struck" : ""}`}>
      {typeof text === "string" && (
        <blockquote>
          <Highlighted text={text} match={match} />
        </blockquote>
      )}
      <figcaption className="meta">{children}</figcaption>
    </figure>
  );
}
