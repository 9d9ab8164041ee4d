/** A tool call that a scripted model makes. Text as `args` is sent as it is, so it can be broken JSON. */
export interface ScriptedCall {
  name: string;
  args?: Record<string, unknown> | string;
  /** By default `call_0`, `call_1`, ... on every reply, as some real servers have it. */
  id?: string;
}

export interface ScriptedReply {
  content?: string;
  toolCalls?: ScriptedCall[];
  /** The token counts to report. By default, none. */
  usage?: { inputTokens: number; outputTokens: number };
}

type Respond<Input, Answer> = (input: Input) => Answer | Promise<Answer>;
export type Step<Input, Answer> = Answer | Respond<Input, Answer>;
/** Steps that are used once each, in order, or one function that answers every call. */
export type Script<Input, Answer> = readonly Step<Input, Answer>[] | Respond<Input, Answer>;

/** Hands out a script's answers, and keeps note of the calls that it had none for. */
export class ScriptPlayer<Input, Answer extends string | object> {
  private readonly steps: Step<Input, Answer>[] = [];
  private readonly unexpected: string[] = [];
  private respond: Respond<Input, Answer> | undefined;

  constructor(script: Script<Input, Answer>) {
    this.add(script);
  }

  /** Steps join the queue. A function replaces the last one, and answers whenever the queue is empty. */
  add(script: Script<Input, Answer>): void {
    if (typeof script === "function") this.respond = script;
    else this.steps.push(...script);
  }

  reset(): void {
    this.steps.length = 0;
    this.unexpected.length = 0;
    this.respond = undefined;
  }

  async next(input: Input, lastText: string): Promise<Answer> {
    const step = this.steps.shift() ?? this.respond;
    if (step === undefined) {
      const problem = `Unexpected call: the script has no step left for ${JSON.stringify(lastText.slice(-200))}.`;
      this.unexpected.push(problem);
      throw new Error(problem);
    }
    return typeof step === "function" ? step(input) : step;
  }

  assertDone(): void {
    if (this.unexpected.length > 0) throw new Error(this.unexpected.join("\n"));
    if (this.steps.length > 0) throw new Error(`The script has ${this.steps.length} unused step(s).`);
  }
}

export function argumentsText({ args = {} }: ScriptedCall): string {
  return typeof args === "string" ? args : JSON.stringify(args);
}
