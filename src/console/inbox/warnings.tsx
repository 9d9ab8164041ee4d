import type { ReactNode } from "react";
import type { Action } from "../api/shapes.js";
import { Notice } from "../ui/notice.js";
import { EvidenceQuote } from "./evidence.js";
import type { ReviewState } from "./use-review.js";

/** What has changed under a pending action. Each must be acknowledged before it can be approved. */
export function Warnings({ action, review }: { action: Action; review: ReviewState }): ReactNode {
  const acknowledge = (
    <button type="button" className="button small" onClick={review.acknowledgeEdit}>
      I have read them
    </button>
  );
  return (
    <>
      {review.outdated && (
        <Notice tone="warn" title="Another reviewer has edited the arguments" action={acknowledge}>
          They changed while you had this open. Read them again before you decide.
        </Notice>
      )}
      {action.stale && (
        <Notice tone="warn" title="A fact that this action rests on has changed">
          It was replaced or forgotten after the agent proposed this.{action.replacements && " This holds now:"}
          {action.replacements?.map((item) => (
            <EvidenceQuote key={item.id} item={item} />
          ))}
          <label className="check">
            <input
              type="checkbox"
              checked={review.staleConfirmed}
              onChange={({ target }) => review.confirmStale(target.checked)}
            />
            I have checked the evidence, and the action is still right
          </label>
        </Notice>
      )}
    </>
  );
}
