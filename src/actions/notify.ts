import { Webhook } from "standardwebhooks";
import { z } from "zod";
import type { Queryable } from "../db/queryable.js";
import { functionOf } from "../function-schema.js";
import type { JobHandler, JobRequest } from "../jobs/request.js";
import type { Action } from "./action.js";
import { findActions } from "./queries.js";

type Callback = (action: Action) => unknown;
const callbackSchema = functionOf<Callback>();

export const notifyOptionsSchema = z.strictObject({
  /** Called when an action needs a decision. If it throws, it is called again later. */
  onPending: callbackSchema.optional(),
  /** Called when an action's outcome is unknown. */
  onUnknown: callbackSchema.optional(),
  /** Gets both events, signed as Standard Webhooks. */
  webhook: z
    .strictObject({
      url: z.url({ protocol: /^https?$/ }),
      secret: z.string().regex(/^(whsec_)?[A-Za-z0-9+/]{16,}={0,2}$/, 'expected "whsec_" and a key in base64'),
    })
    .optional(),
});

type Event = "pending" | "unknown";
const payloadSchema = z.object({ actionId: z.uuid(), event: z.enum(["pending", "unknown"]) });
const WEBHOOK_TIMEOUT_MS = 15_000;

/** Tells reviewers that an action needs them, through the queue, at least once. */
export interface Notifier {
  jobs(action: { id: string; threadId: string }, event: Event): JobRequest[];
  handlers: Record<string, JobHandler>;
}

async function post(webhook: { url: string; secret: string }, action: Action, signal: AbortSignal): Promise<void> {
  // The same on every retry, so that the receiver can drop repeats.
  const id = `msg_${action.id}_${action.status}`;
  const sentAt = new Date();
  const body = JSON.stringify({ type: `action.${action.status}`, timestamp: sentAt, data: action });
  const response = await fetch(webhook.url, {
    method: "POST",
    body,
    headers: {
      "content-type": "application/json",
      "webhook-id": id,
      "webhook-timestamp": String(Math.floor(sentAt.getTime() / 1000)),
      "webhook-signature": new Webhook(webhook.secret).sign(id, sentAt, body),
    },
    // A redirect would lead to a host that nobody configured.
    redirect: "manual",
    signal: AbortSignal.any([signal, AbortSignal.timeout(WEBHOOK_TIMEOUT_MS)]),
  });
  await response.body?.cancel();
  if (!response.ok) {
    throw Object.assign(new Error(`The webhook answered ${response.status}.`), { code: `http_${response.status}` });
  }
}

export function createNotifier(db: Queryable, options: z.output<typeof notifyOptionsSchema>): Notifier {
  const { onPending, onUnknown, webhook } = options;
  const channels: { name: string; events: Event[]; send(action: Action, signal: AbortSignal): unknown }[] = [];
  if (onPending) channels.push({ name: "notify.pending", events: ["pending"], send: (action) => onPending(action) });
  if (onUnknown) channels.push({ name: "notify.unknown", events: ["unknown"], send: (action) => onUnknown(action) });
  if (webhook) {
    const send = (action: Action, signal: AbortSignal): Promise<void> => post(webhook, action, signal);
    channels.push({ name: "notify.webhook", events: ["pending", "unknown"], send });
  }
  const handlers = channels.map(({ name, send }): [string, JobHandler] => [
    name,
    async (payload, { signal }) => {
      const { actionId, event } = payloadSchema.parse(payload);
      const [action] = await findActions(db, [actionId]);
      if (action?.status === event) await send(action, signal);
    },
  ]);
  return {
    jobs: ({ id, threadId }, event) =>
      channels
        .filter(({ events }) => events.includes(event))
        .map(({ name }) => ({ name, payload: { actionId: id, threadId, event } })),
    handlers: Object.fromEntries(handlers),
  };
}
