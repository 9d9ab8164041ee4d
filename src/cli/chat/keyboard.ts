import { createInterface, emitKeypressEvents, type Interface, type Key } from "node:readline";
import { PassThrough } from "node:stream";
import { safe } from "../output.js";

/** Stands for a line break in the one-line editor. */
const BREAK = "↵";
const MARK_PASTES = { on: "\x1b[?2004h", off: "\x1b[?2004l" };

interface Stroke {
  text?: string;
  key?: Key;
}

export interface Question {
  prompt: string;
  /** The answer's starting text. */
  initial?: string;
  /** An answer that can approve something. Nothing typed before it was asked counts towards it. */
  decisive?: boolean;
  /** Withdraws the question. */
  signal: AbortSignal;
}

export interface Keyboard {
  /** Undefined if the question was withdrawn. */
  ask(question: Question): Promise<string | undefined>;
  close(): void;
}

const isEnter = (key?: Key): boolean => key?.name === "return" || key?.name === "enter";

/** Whether the editor gives this text back unchanged. */
export function isEditable(text: string): boolean {
  return text.length <= 100_000 && safe(text) === text && !text.includes(BREAK);
}

/** Holds the terminal in raw mode throughout, so that Ctrl-C is ours to handle and a paste is one message. */
export function createKeyboard(quit: () => void): Keyboard {
  const { stdin, stdout } = process;
  const history: string[] = [];
  let ahead: Stroke[] = [];
  let editor: Interface | undefined;
  let pasted: string | undefined;

  function setRaw(raw: boolean): void {
    stdin.setRawMode(raw);
    stdout.write(raw ? MARK_PASTES.on : MARK_PASTES.off);
  }

  function suspend(): void {
    setRaw(false);
    process.once("SIGCONT", () => {
      setRaw(true);
      editor?.prompt(true);
    });
    process.kill(0, "SIGTSTP");
  }

  function type({ text, key = {} }: Stroke): void {
    if (editor) editor.write(text, key);
    else ahead.push({ text, key });
  }

  function onKey(text: string | undefined, key: Key): void {
    if (key.name === "paste-start") pasted = "";
    else if (key.name === "paste-end") {
      type({ text: safe((pasted ?? "").replace(/\r\n?/g, "\n")).replaceAll("\n", BREAK) });
      pasted = undefined;
    } else if (key.ctrl && (key.name === "c" || (key.name === "d" && editor?.line === ""))) quit();
    else if (pasted !== undefined) pasted += key.sequence;
    else if (key.ctrl && key.name === "z") suspend();
    else if (key.meta && isEnter(key)) type({ text: BREAK });
    else if (editor || !key.ctrl) type({ text, key });
  }

  function ask({ prompt, initial = "", decisive = false, signal }: Question): Promise<string | undefined> {
    if (signal.aborted) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const options = { input: new PassThrough(), output: stdout, terminal: true, prompt };
      const current = createInterface({ ...options, history: decisive ? [] : history, historySize: 200 });
      const finish = (answer: string | undefined): void => {
        editor = undefined;
        signal.removeEventListener("abort", withdraw);
        current.close();
        resolve(answer);
      };
      const withdraw = (): void => {
        if (!decisive && current.line !== "") ahead.unshift({ text: current.line });
        const { rows } = current.getCursorPos();
        stdout.write(`${rows > 0 ? `\x1b[${rows}A` : ""}\r\x1b[J`);
        finish(undefined);
      };
      signal.addEventListener("abort", withdraw);
      current.once("line", (line) => finish(line.replaceAll(BREAK, "\n")));
      editor = current;
      current.prompt();
      if (initial !== "") type({ text: initial.replaceAll("\n", BREAK) });
      // Kept for the next message, but not sent: its writer hadn't seen what has happened since.
      if (decisive) ahead = ahead.map((stroke) => (isEnter(stroke.key) ? { text: " " } : stroke));
      else for (const stroke of ahead.splice(0)) type(stroke);
    });
  }

  emitKeypressEvents(stdin);
  setRaw(true);
  stdin.on("keypress", onKey).on("end", quit);
  const close = (): void => {
    process.off("exit", close);
    stdin.off("keypress", onKey).off("end", quit).pause();
    if (!stdin.readableEnded) setRaw(false);
  };
  process.on("exit", close);
  return { ask, close };
}
