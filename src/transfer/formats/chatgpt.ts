import { RecallgateError } from "../../errors.js";
import { type Fields, fieldsOf, firstText, listOf } from "./fields.js";
import type { Conversation, ImportedMessage, Item, Reading } from "./items.js";
import { roleOf } from "./message.js";
import { readSeconds } from "./time.js";

/** The leaf that was written last, for an export that doesn't say which was on the screen. */
function newestLeaf(nodes: Map<string, Fields>): string | undefined {
  const parents = new Set([...nodes.values()].map(({ parent }) => parent));
  const timeOf = (id: string): number => Number(fieldsOf(nodes.get(id)?.message).create_time) || 0;
  return [...nodes.keys()]
    .filter((id) => !parents.has(id))
    .sort((a, b) => timeOf(a) - timeOf(b))
    .at(-1);
}

/** The ids of the branch that the user last saw, from its start. */
function branchOf(nodes: Map<string, Fields>, current: unknown, place: string, { name }: Reading): string[] {
  const branch = new Set<string>();
  let id: unknown = typeof current === "string" && nodes.has(current) ? current : newestLeaf(nodes);
  for (; typeof id === "string" && nodes.has(id); id = nodes.get(id)?.parent) {
    if (branch.has(id)) {
      const problem = `${name} has a conversation at ${place} in which a message is its own ancestor.`;
      throw new RecallgateError("invalid_file", problem, "Export it again, or take that conversation out.");
    }
    branch.add(id);
  }
  return [...branch].reverse();
}

function textOf(content: Fields, skip: (reason: string) => void): string {
  const parts = listOf(content.parts).flatMap((part) => {
    const text = typeof part === "string" ? part : fieldsOf(part).text;
    if (typeof text !== "string" && part !== null) skip("parts that aren't text, such as files or sound");
    return typeof text === "string" ? text : [];
  });
  return firstText(parts.join("\n"), content.text, content.result) ?? "";
}

export function* readChatGpt(value: Fields, place: string, reading: Reading): Generator<Item> {
  const skip = (reason: string, count = 1): void => reading.tally.skip(reason, place, count);
  const conversation: Conversation = {
    name: firstText(value.conversation_id, value.id),
    title: firstText(value.title),
    createdAt: readSeconds(value.create_time, place, reading),
  };
  const nodes = new Map(Object.entries(fieldsOf(value.mapping)).map(([id, node]) => [id, fieldsOf(node)]));
  const branch = branchOf(nodes, value.current_node, place, reading).filter((id) => nodes.get(id)?.message);
  skip(
    "messages that were edited or regenerated away",
    [...nodes.values()].filter((n) => n.message).length - branch.length,
  );

  let openCall = "";
  for (const id of branch) {
    const fields = fieldsOf(nodes.get(id)?.message);
    const [author, content] = [fieldsOf(fields.author), fieldsOf(fields.content)];
    const role = roleOf(author.role);
    const text = typeof fields.content === "string" ? fields.content : textOf(content, skip);
    if (!role) skip("messages whose role isn't user, assistant, system or tool");
    else if (/thoughts|reasoning/.test(String(content.content_type))) skip("a model's reasoning");
    else if (text === "") skip("messages with no text");
    else {
      const createdAt = readSeconds(fields.create_time, `${place}, message ${id.slice(0, 40)}`, reading);
      const message: ImportedMessage = { id, role, name: firstText(author.name), content: text, createdAt };
      // A call is a message to a tool, and the tool's next message is its result.
      const recipient = firstText(fields.recipient) ?? "all";
      if (role === "assistant" && recipient !== "all") {
        openCall = id;
        Object.assign(message, { content: "", toolCalls: [{ id, name: recipient, args: { input: text } }] });
      } else if (role === "tool") message.toolCallId = openCall;
      yield { conversation, message, place };
    }
  }
}
