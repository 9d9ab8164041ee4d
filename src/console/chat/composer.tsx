import { type KeyboardEvent, type ReactNode, useState } from "react";
import { useSession } from "../shell/session.js";
import { Form } from "../ui/form.js";
import { Icon } from "../ui/icon.js";
import { isWide } from "../ui/split.js";

interface Props {
  busy: boolean;
  /** An action of this thread awaits review. */
  paused?: boolean;
  onSend(text: string): void;
  children: ReactNode;
}

export function Composer({ busy, paused, onSend, children }: Props): ReactNode {
  const { model } = useSession().me.agent;
  const [text, setText] = useState("");
  const ready = !busy && text.trim() !== "";

  function send(): void {
    if (!ready) return;
    onSend(text);
    setText("");
  }

  // Enter also confirms a word in an input method, and that must not send.
  function onKeyDown(event: KeyboardEvent): void {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    send();
  }

  return (
    <div className="dock">
      <Form label="Send a message" className="composer" focus={isWide()} onSubmit={send}>
        <textarea
          aria-label="Message"
          placeholder="Write a message"
          dir="auto"
          rows={1}
          value={text}
          onChange={({ target }) => setText(target.value)}
          onKeyDown={onKeyDown}
        />
        <button type="submit" className="button primary square" aria-label="Send" disabled={!ready}>
          <Icon name="send" />
        </button>
      </Form>
      <div className="row spread footnote">
        <span>{paused ? "An action is waiting for review. A new message may cancel it." : `Model: ${model}`}</span>
        {children}
      </div>
    </div>
  );
}
