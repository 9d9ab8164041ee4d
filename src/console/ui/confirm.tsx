import { type ReactNode, useId, useState } from "react";
import { Form } from "./form.js";
import { Failure } from "./notice.js";
import { useTask } from "./use-task.js";

interface Props {
  title: string;
  verb: string;
  /** Must be typed out first. */
  phrase?: string;
  onConfirm(): Promise<unknown>;
  onClose(): void;
  children: ReactNode;
}

function open(dialog: HTMLDialogElement | null): void {
  if (dialog && !dialog.open) dialog.showModal();
}

/** Asks before something that can't be undone. The browser's own dialog traps the focus and gives it back. */
export function Confirm({ title, verb, phrase = "", onConfirm, onClose, children }: Props): ReactNode {
  const id = useId();
  const task = useTask();
  const [typed, setTyped] = useState("");
  const ready = typed === phrase;

  async function confirm(): Promise<void> {
    await onConfirm();
    onClose();
  }

  return (
    <dialog ref={open} aria-labelledby={id} onClose={onClose}>
      <Form label={verb} onSubmit={() => ready && task.run(confirm)}>
        <h2 id={id}>{title}</h2>
        {children}
        {phrase && (
          <label className="field">
            <span>
              Type <code>{phrase}</code> to confirm
            </span>
            <input value={typed} autoComplete="off" onChange={({ target }) => setTyped(target.value)} />
          </label>
        )}
        <Failure error={task.error} />
        <div className="row end">
          <button type="button" className="button" onClick={(event) => event.currentTarget.closest("dialog")?.close()}>
            Cancel
          </button>
          <button type="submit" className="button danger" disabled={!ready || task.busy}>
            {verb}
          </button>
        </div>
      </Form>
    </dialog>
  );
}
