import { type Command, Option } from "commander";
import type { Keyboard } from "../chat/keyboard.js";
import { INTERRUPTED } from "../failure.js";
import { type CommonFlags, withFlags, withGate } from "../frame.js";
import { print } from "../output.js";

type Flags = CommonFlags & { new?: boolean };

async function fromPipe(flags: Flags): Promise<void> {
  await withGate(
    async (gate, session) => {
      const { chooseThread } = await import("../chat/conversation.js");
      const { chatFromPipe } = await import("../chat/piped.js");
      await chatFromPipe(gate, await chooseThread(gate, flags), session, flags.json);
    },
    { worker: true },
  );
}

/** Returns the thread to go on in, if the settings have changed and the gate must be opened again. */
function atTerminal(flags: Flags, keyboard: Keyboard): Promise<string | undefined> {
  return withGate(
    async (gate, session) => {
      const { chooseThread } = await import("../chat/conversation.js");
      const { chatAtTerminal } = await import("../chat/interactive.js");
      let thread = await chooseThread(gate, flags);
      for (;;) {
        const next = await chatAtTerminal(gate, thread, keyboard, session);
        if (!next || next.reopen) return next?.thread.id;
        thread = next.thread;
        print();
      }
    },
    { worker: true, starting: "Starting" },
  );
}

export function register(program: Command): void {
  withFlags(program.command("chat"), "user", "tenant", "thread", "json")
    .summary("talk to the agent, and review what it wants to do")
    .description(
      "Talk to the agent. With no flags it goes on in your last thread, as RECALLGATE_USER or your login name. " +
        "Piped input is one message a line.",
    )
    .addOption(new Option("--new", "start a new thread").conflicts("thread"))
    .action(async (flags: Flags) => {
      if (flags.json || !process.stdin.isTTY || !process.stdout.isTTY) return fromPipe(flags);
      const { createKeyboard } = await import("../chat/keyboard.js");
      const keyboard = createKeyboard(() => process.emit("SIGINT", "SIGINT") || process.exit(INTERRUPTED));
      try {
        let thread = await atTerminal(flags, keyboard);
        while (thread !== undefined) thread = await atTerminal({ thread }, keyboard);
      } finally {
        keyboard.close();
      }
    });
}
