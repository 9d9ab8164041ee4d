import { type ReactNode, useState } from "react";
import { Form } from "../ui/form.js";
import { useShortcuts } from "../ui/keyboard.js";
import { Failure } from "../ui/notice.js";
import { useTask } from "../ui/use-task.js";

interface Props {
  label: string;
  initial?: string;
  /** The most characters that it may have. With a limit it may also be empty. */
  limit?: number;
  onSave(text: string): Promise<unknown>;
  onClose(): void;
  /** Further fields, above the text. */
  children?: ReactNode;
}

/** Edits one text. If saving fails, what was typed stays. */
export function TextForm({ label, initial = "", limit, onSave, onClose, children }: Props): ReactNode {
  const [text, setText] = useState(initial);
  const task = useTask();
  useShortcuts({ Escape: onClose });
  return (
    <Form label={`${label} form`} focus onSubmit={() => task.run(() => onSave(text).then(onClose))}>
      {children}
      <label className="field">
        <span>{label}</span>
        <textarea
          dir="auto"
          required={limit === undefined}
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
      </label>
      <Failure error={task.error} />
      <div className="row">
        <button type="submit" className="button primary" disabled={task.busy}>
          Save
        </button>
        <button type="button" className="button" onClick={onClose}>
          Cancel
        </button>
        {limit !== undefined && (
          <span className={text.length > limit ? "aside problem" : "aside"}>
            {text.length.toLocaleString()} of {limit.toLocaleString()} characters
          </span>
        )}
      </div>
    </Form>
  );
}
