import { contentText } from "../ui/words.js";
import { ApiError, type Send } from "./http.js";

export interface Said {
  /** Sending the same id again is a retry, so a message is never stored twice. */
  id: string;
  text: string;
}

export type TurnEvent =
  | { type: "text"; id: string; text: string }
  /** The model failed midway. Its retry is a new message. */
  | { type: "abandoned"; id: string }
  | { type: "warnings"; id: string; warnings: string[] };

interface WireMessage {
  id: string;
  type: string;
  content: unknown;
  response_metadata?: { abandoned?: boolean; warnings?: string[] };
}

function dropped(cause?: unknown): ApiError {
  const problem = "The connection dropped. If the server has the message, its reply will still appear here.";
  return new ApiError(problem, undefined, { cause });
}

/** Reads our own server's events. `EventSource` can't POST, and the SDK's client would be most of the page's code. */
async function* serverEvents({ body }: Response): AsyncGenerator<{ event?: string; data: string }> {
  if (!body) throw dropped();
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const { done, value } = await reader.read().catch((cause: unknown) => Promise.reject(dropped(cause)));
    if (done) return;
    const blocks = (rest + value).split("\n\n");
    rest = blocks.pop() ?? "";
    for (const lines of blocks.map((block) => block.split("\n"))) {
      const field = (name: string): string[] =>
        lines.flatMap((line) => (line.startsWith(`${name}:`) ? line.slice(name.length + 1).trim() : []));
      yield { event: field("event")[0], data: field("data").join("\n") };
    }
  }
}

/** Sends a message, and yields the reply as it is written. The turn goes on if the page is closed. */
export async function* streamTurn(send: Send, threadId: string, userId: string, said: Said): AsyncGenerator<TurnEvent> {
  const response = await send(`threads/${encodeURIComponent(threadId)}/runs/stream`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({
      assistant_id: "agent",
      input: { messages: [{ id: said.id, role: "user", content: said.text }] },
      context: { userId },
      stream_mode: ["messages-tuple", "values"],
      if_not_exists: "create",
      on_disconnect: "continue",
      durability: "exit",
    }),
  });
  for await (const { event, data } of serverEvents(response)) {
    if (event === "end") return;
    if (event === "error") throw new ApiError(JSON.parse(data).message);
    if (event === "values") {
      const last: WireMessage | undefined = JSON.parse(data).messages?.at(-1);
      const warnings = last?.response_metadata?.warnings;
      if (last && warnings) yield { type: "warnings", id: last.id, warnings };
    } else if (event === "messages") {
      const [{ id, type, content, response_metadata }]: [WireMessage] = JSON.parse(data);
      if (response_metadata?.abandoned) yield { type: "abandoned", id };
      else if (type === "ai") yield { type: "text", id, text: contentText(content) };
    }
  }
  throw dropped();
}
