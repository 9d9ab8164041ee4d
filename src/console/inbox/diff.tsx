import type { ReactNode } from "react";
import { Exact } from "../ui/exact.js";

/** Lines of one kind share an element, so that a long file stays a small page. */
function runsOf(text: string): { kind: string; start: number; lines: string[] }[] {
  const runs: ReturnType<typeof runsOf> = [];
  const isDiff = /^(--- |@@ )/.test(text);
  let inHunks = false;
  for (const [start, line] of text.split("\n").entries()) {
    inHunks ||= line.startsWith("@@");
    const sign = inHunks ? line[0] : "@";
    const kind = !isDiff ? "same" : sign === "+" ? "added" : sign === "-" ? "removed" : sign === "@" ? "hunk" : "same";
    const last = runs.at(-1);
    if (last?.kind === kind) last.lines.push(line);
    else runs.push({ kind, start, lines: [line] });
  }
  return runs;
}

/** A tool's preview: a unified diff, or plain words. */
export function Diff({ text }: { text: string }): ReactNode {
  return (
    <div className="card diff">
      {runsOf(text).map(({ kind, start, lines }) => (
        <div key={start} className={kind}>
          <Exact text={lines.join("\n")} />
        </div>
      ))}
    </div>
  );
}
