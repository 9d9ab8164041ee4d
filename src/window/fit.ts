import type { NewMessage } from "../memory/message.js";
import { largestThatFits } from "./cut.js";
import type { Scale } from "./measure.js";
import type { Step } from "./repair.js";

/** A message that would fill more of the room than this can't be shown whole beside anything else... */
const OVERSIZED = 0.75;
/** ...so it is cut to this, which leaves the conversation around it in view. */
const CUT_TO = 0.4;
/** A message cut shorter than this says little more than that it was there. */
const LEAST_TOKENS = 32;

/** What a message counts for in a window with `room` tokens. */
export function allowance(message: NewMessage, room: number, scale: Scale): number {
  const tokens = scale.weigh(message, room);
  return tokens > room * OVERSIZED ? Math.floor(room * CUT_TO) : tokens;
}

export interface Fitted {
  messages: NewMessage[];
  tokens: number;
  /** How many were shortened, and how many left out. */
  cut: number;
  omitted: number;
}

interface FitInput {
  steps: readonly Step[];
  /** The step of the latest user message, which is never left out. */
  request: Step | undefined;
  limit: number;
  allowanceOf(message: NewMessage): number;
  scale: Scale;
}

/**
 * Makes well-formed steps fit. After a compaction they mostly do. Otherwise the longest messages are cut, then the
 * oldest steps are left out, and pinned steps and the latest one go last.
 */
export function fitSteps({ steps, request, limit, allowanceOf, scale }: FitInput): Fitted {
  const allowances = new Map(steps.flat().map((message) => [message, allowanceOf(message)]));
  const sizeOf = (message: NewMessage, cap: number): number => {
    const tokens = Math.min(allowances.get(message) ?? 0, cap);
    // Ids and tool names can't be cut.
    return message.toolCalls || message.toolCallId || message.name || tokens < LEAST_TOKENS
      ? Math.max(tokens, scale.weigh(scale.cut(message, 0)))
      : tokens;
  };
  const sizeOfAll = (some: Iterable<Step>, cap: number): number =>
    [...some].flat().reduce((sum, message) => sum + sizeOf(message, cap), 0);

  const staying = new Set(steps);
  let cap = limit;
  if ([...allowances.values()].reduce((sum, tokens) => sum + tokens, 0) > limit || steps.some(isCutBelowItsFrame)) {
    const others = steps.filter((step) => step !== request);
    const precious = (step: Step): boolean => step === steps.at(-1) || step.some(({ pinned }) => pinned);
    leaveOut(
      others.filter((step) => !precious(step)),
      Math.max(LEAST_TOKENS, Math.floor(limit / 4)),
    );
    leaveOut(others.filter(precious), LEAST_TOKENS);
    cap = largestThatFits(limit, (size) => sizeOfAll(staying, size) <= limit);
  }

  function isCutBelowItsFrame(step: Step): boolean {
    return step.some((message) => {
      const tokens = allowances.get(message) ?? 0;
      return scale.weigh(message, tokens) > tokens && sizeOf(message, tokens) > tokens;
    });
  }

  function leaveOut(candidates: readonly Step[], floor: number): void {
    let total = sizeOfAll(staying, floor);
    for (const step of candidates) {
      if (total <= limit) return;
      total -= sizeOfAll([step], floor);
      staying.delete(step);
    }
  }

  const whole = [...staying].flat();
  const messages = whole.map((message) => scale.cut(message, Math.min(allowances.get(message) ?? 0, cap)));
  return {
    messages,
    tokens: messages.reduce((sum, message) => sum + scale.weigh(message), 0),
    cut: messages.filter((message, index) => message !== whole[index]).length,
    omitted: allowances.size - messages.length,
  };
}
