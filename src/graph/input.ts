import { type BaseMessage, type BaseMessageLike, coerceMessageLikeToMessage } from "@langchain/core/messages";
import { END, isCommand, REMOVE_ALL_MESSAGES } from "@langchain/langgraph";
import { z } from "zod";
import { invalidResume, parseResume, type Resume } from "../actions/decision.js";
import { parseOrThrow, RecallgateError } from "../errors.js";
import { parseId } from "../ids.js";
import { checkMessageSize } from "../memory/incoming.js";
import { contentSchema, fromLangChain, type NewMessage } from "../memory/message.js";
import { summarySchema } from "../window/summary.js";

/** What a caller wants of a thread. */
export type Request =
  | { kind: "send"; messages: NewMessage[]; givenIds: string[] }
  | { kind: "resume"; resume: Resume }
  | { kind: "cancel" }
  | { kind: "continue" };

const SEND = 'Pass { messages: [{ role: "user", content: "..." }] }, or a Command with `resume`.';
const MAX_MESSAGES = 1000;
/** agent-chat-ui gives this prefix to the results that it makes up for calls that have none. */
const PLACEHOLDER = "do-not-render-";

function invalidInput(problem: string, remedy = SEND): RecallgateError {
  return new RecallgateError("invalid_input", problem, remedy);
}

const messageLikeSchema = z.union([
  z.string(),
  z.tuple([z.string(), contentSchema]),
  z.looseObject({ content: contentSchema, name: z.string().nullish() }),
  z.looseObject({ lc: z.number() }),
]);

function toMessage(value: unknown): BaseMessage {
  parseOrThrow(messageLikeSchema, value, { code: "invalid_input", what: "A message", remedy: SEND });
  try {
    return coerceMessageLikeToMessage(value as BaseMessageLike);
  } catch (cause) {
    throw new RecallgateError("invalid_input", "A message has no role that we know.", SEND, { cause });
  }
}

function parseMessages(value: unknown, maxBytes: number): Request {
  const list: unknown[] = Array.isArray(value) ? value : [value];
  if (list.length > MAX_MESSAGES) {
    throw new RecallgateError(
      "too_large",
      `A turn takes at most ${MAX_MESSAGES} messages.`,
      "Add history with memory.addMessages.",
    );
  }
  const all = list.map(toMessage);
  // Only the ledger gives results, so those that a UI sends along with a message are dropped.
  const hasUser = all.some(({ type }) => type === "human");
  const said = all.filter(({ type, id }) => !(type === "tool" && (hasUser || id?.startsWith(PLACEHOLDER))));
  if (said.some(({ type }) => type !== "human")) {
    throw invalidInput(
      "The graph takes only new user messages.",
      "Add earlier history with memory.addMessages, and set the system prompt with the `instructions` option.",
    );
  }
  if (said.length === 0) throw invalidInput("The input has no user message.");

  const givenIds = said.flatMap(({ id }) => (id === undefined || id === null ? [] : parseId(id, "message id")));
  if (givenIds.includes(REMOVE_ALL_MESSAGES)) throw invalidInput("LangGraph reserves that message id.", "Use another.");
  const messages = said.map(fromLangChain);
  for (const message of messages) checkMessageSize(message, maxBytes);
  return { kind: "send", messages, givenIds };
}

const updateSchema = z.looseObject({ summary: summarySchema.nullish() }).nullish();

/** Checks the values of a state update, which LangGraph would store whatever they are. */
export function checkUpdate(values: unknown, maxBytes: number): void {
  const remedy = "Pass { messages: [...] }, with the id of each message that is to be replaced.";
  const update = parseOrThrow(updateSchema, values, { code: "invalid_input", what: "The state update", remedy });
  for (const given of [update?.messages ?? []].flat()) {
    if (z.object({ type: z.literal("remove"), id: z.string() }).safeParse(given).success) continue;
    const message = toMessage(given);
    if (message.id !== undefined && message.id !== null) parseId(message.id, "message id");
    checkMessageSize(message, maxBytes);
  }
}

function isEmpty(value: unknown): boolean {
  return value === undefined || value === null || (typeof value === "object" && Object.keys(value).length === 0);
}

/** Refuses everything but new user messages, a resume, `goto: END` and null. Nothing is read or written. */
export function parseRequest(input: unknown, maxBytes: number): Request {
  if (input === null || input === undefined) return { kind: "continue" };
  if (isCommand(input)) {
    const targets = [input.goto ?? []].flat();
    if (!isEmpty(input.update) || input.graph !== undefined || targets.some((target) => target !== END)) {
      throw new RecallgateError(
        "unsupported",
        "A Command may not update the state or jump to a node.",
        "Use `resume` to decide pending actions, or `goto: END` to cancel them.",
      );
    }
    const hasResume = input.resume !== undefined && input.resume !== null;
    if (targets.length > 0 && hasResume) throw invalidResume("A Command can't both resume and end the turn.");
    if (targets.length > 0) return { kind: "cancel" };
    if (!hasResume) throw invalidResume("The Command has no resume value.");
    return { kind: "resume", resume: parseResume(input.resume) };
  }
  if (typeof input !== "object" || !("messages" in input)) throw invalidInput("The input has no `messages`.");
  const extra = Object.entries(input).find(([key, value]) => key !== "messages" && !isEmpty(value));
  if (extra)
    throw invalidInput(
      `The input may not set ${JSON.stringify(extra[0])}.`,
      `${SEND} userId goes in the config's \`context\`.`,
    );
  return parseMessages(input.messages, maxBytes);
}
