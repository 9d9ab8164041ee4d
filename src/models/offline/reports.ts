import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import { readCorrection } from "../correction.js";
import { splitRecalled } from "../recalled-block.js";

const MAX_RESULT = 2000;

export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}

/** Why the last reply was refused, if this prompt says that it was. Trying the same command again wouldn't help. */
export function refusalIn(messages: BaseMessage[]): string | undefined {
  return [messages[0], messages.findLast((message) => message.type === "human"), messages.at(-1)]
    .filter((message) => message?.type === "system" || message?.type === "human")
    .map((message) => readCorrection(splitRecalled(message?.text ?? "").said))
    .find(Boolean);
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
