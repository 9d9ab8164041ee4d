import { type ReactNode, useState } from "react";
import type { Action } from "../api/shapes.js";
import { Form } from "../ui/form.js";
import { useShortcuts } from "../ui/keyboard.js";
import { Failure } from "../ui/notice.js";
import { FieldInput } from "./field-input.js";
import { draftOf, type Field, readDrafts } from "./fields.js";
import type { ReviewState } from "./use-review.js";

export function EditForm({
  action,
  fields,
  review,
}: {
  action: Action;
  fields: Field[];
  review: ReviewState;
}): ReactNode {
  const [drafts, setDrafts] = useState<ReadonlyMap<string, string>>(new Map());
  const [tried, setTried] = useState(false);
  const { args, problems } = readDrafts(fields, drafts);
  const blocked = review.task.busy || review.outdated || (action.stale && !review.staleConfirmed) || drafts.size === 0;
  useShortcuts({ Escape: () => review.setMode("read") });

  function submit(): void {
    setTried(true);
    if (!blocked && problems.size === 0) review.decide({ type: "edit", editedAction: { name: action.tool, args } });
  }

  return (
    <Form label="Edit the arguments" focus onSubmit={submit}>
      <div className="card rows">
        {fields.map((field) => (
          <FieldInput
            key={field.name}
            field={field}
            draft={drafts.get(field.name) ?? draftOf(field)}
            problem={tried ? problems.get(field.name) : undefined}
            onChange={(draft) => setDrafts(new Map(drafts).set(field.name, draft))}
          />
        ))}
      </div>
      <Failure error={review.task.error} />
      <div className="row">
        <button type="submit" className="button primary" disabled={blocked}>
          Approve with changes
        </button>
        <button type="button" className="button" onClick={() => review.setMode("read")}>
          Cancel
        </button>
        <span className="muted">The tool's schema and the policy check the edit again.</span>
      </div>
    </Form>
  );
}
