import { useState } from "react";
import { newId } from "../api/new-id.js";
import { type Said, streamTurn } from "../api/turn.js";
import { useSession } from "../shell/session.js";
import { type Task, useTask } from "../ui/use-task.js";

export interface Turn {
  task: Task;
  /** The last message sent from this page. */
  said?: Said;
  /** The text of its replies so far, by message id. The transcript's copy replaces each. */
  replies: ReadonlyMap<string, string>;
  warnings: ReadonlyMap<string, string[]>;
  /** Earlier messages whose sending failed. The server may have them all the same. */
  failed: readonly Said[];
  send(text: string): void;
  retry(message: Said): void;
  /** Drops a failed message that the server turns out to have. */
  found(id: string): void;
  /** Drops this page's copies, so that a deleted message doesn't show through. */
  clear(): void;
}

export function useTurn(user: string, threadId: string, onEnd: () => void): Turn {
  const { api } = useSession();
  const task = useTask();
  const [said, setSaid] = useState<Said>();
  const [failed, setFailed] = useState<Said[]>([]);
  const [replies, setReplies] = useState<Turn["replies"]>(new Map());
  const [warnings, setWarnings] = useState<Turn["warnings"]>(new Map());

  async function run(message: Said): Promise<void> {
    const written = new Map<string, string>();
    setFailed((all) => [...all, ...(said && task.error ? [said] : [])].filter(({ id }) => id !== message.id));
    setSaid(message);
    setReplies(new Map());
    try {
      for await (const event of streamTurn(api.send, threadId, user, message)) {
        if (event.type === "warnings") setWarnings((all) => new Map(all).set(event.id, event.warnings));
        else if (event.type === "abandoned") written.delete(event.id);
        else if (event.text) written.set(event.id, (written.get(event.id) ?? "") + event.text);
        setReplies(new Map(written));
      }
    } catch (error) {
      setReplies(new Map());
      throw error;
    } finally {
      onEnd();
    }
  }

  return {
    task,
    said,
    failed,
    replies,
    warnings,
    send: (text) => void task.run(() => run({ id: newId(), text })),
    retry: (message) => void task.run(() => run(message)),
    found: (id) => setFailed((all) => all.filter((message) => message.id !== id)),
    clear() {
      setSaid(undefined);
      setReplies(new Map());
    },
  };
}
