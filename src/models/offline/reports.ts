import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import { readCorrection } from "../correction.js";

const MAX_RESULT = 2000;

export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}

/** The lines inside each `<tag>` section of a system message. */
export function linesIn(message: BaseMessage | undefined, tag: string): string[] {
  if (message?.type !== "system") return [];
  const sections = [...message.text.matchAll(new RegExp(`<${tag}(?: [^<>]*)?>([^<]*)</${tag}>`, "g"))];
  return sections.flatMap(([, body = ""]) => body.trim().replaceAll("&lt;", "<").replaceAll("&amp;", "&").split("\n"));
}

/** Why the last reply was refused, if this prompt says that it was. Trying the same command again wouldn't help. */
export function refusalIn(messages: BaseMessage[]): string {
  return readCorrection(linesIn(messages[0], "correction").join(" "));
}

/** What became of the latest calls of this turn. The results themselves tell of rejections and edits. */
export function reportResults(turn: BaseMessage[]): string | undefined {
  const at = turn.findLastIndex((message) => AIMessage.isInstance(message) && message.tool_calls?.length);
  const proposal = turn[at];
  const calls = AIMessage.isInstance(proposal) ? (proposal.tool_calls ?? []) : [];
  const lines = turn.slice(at + 1).flatMap((message) => {
    if (!ToolMessage.isInstance(message)) return [];
    const name = calls.find(({ id }) => id === message.tool_call_id)?.name ?? message.name ?? "The tool";
    return `${name}: ${clip(message.text.trim(), MAX_RESULT) || "(no output)"}`;
  });
  return lines.length > 0 ? lines.join("\n") : undefined;
}
