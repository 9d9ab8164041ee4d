import { type ReactNode, useEffect, useRef } from "react";
import type { Action } from "../api/shapes.js";
import { maySettle } from "../shell/roles.js";
import { useSession } from "../shell/session.js";
import { Failure } from "../ui/notice.js";
import { Section } from "../ui/section.js";
import { useQuery } from "../ui/use-query.js";
import { ActionHead } from "./action-head.js";
import { Arguments } from "./arguments.js";
import { Context } from "./context.js";
import { DecisionBar } from "./decision-bar.js";
import { Diff } from "./diff.js";
import { EditForm } from "./edit-form.js";
import { EvidenceQuote } from "./evidence.js";
import { fieldsOf } from "./fields.js";
import { Grants } from "./grants.js";
import { Outcome } from "./outcome.js";
import { SettleForm } from "./settle-form.js";
import { Trail } from "./trail.js";
import { useReview } from "./use-review.js";
import { Warnings } from "./warnings.js";

interface Props {
  action: Action;
  /** Why `action` may be out of date. */
  trouble?: Error;
  onChange(): void;
}

export function Review({ action, trouble, onChange }: Props): ReactNode {
  const { api, me } = useSession();
  const review = useReview(action, onChange);
  const tools = useQuery("tools", api.tools);
  const fields = fieldsOf(tools.data?.find(({ name }) => name === action.tool)?.schema, action.args);
  const memories = action.evidence?.memories ?? [];
  const editing = review.mode === "edit";

  // When whatever had the focus has gone, the action takes it: the arrow keys scroll it, and Tab goes on from here.
  const article = useRef<HTMLElement>(null);
  useEffect(() => {
    if (document.activeElement === document.body) article.current?.focus({ preventScroll: true });
  }, [review.mode, action.status]);

  return (
    <>
      <div className="scroll">
        <article className="page" aria-label="Action" ref={article} tabIndex={-1}>
          <ActionHead action={action} />
          <Failure error={trouble ?? tools.error} retry={trouble ? onChange : tools.reload} />
          {action.status === "pending" ? (
            <Warnings action={action} review={review} />
          ) : (
            <Outcome action={action} review={review} />
          )}
          <Grants action={action} />
          {action.preview && (
            <Section title="Changes" hint={editing ? "before your edit" : undefined}>
              <Diff text={action.preview} />
            </Section>
          )}
          <Section title="Arguments" hint={action.evidence && !editing ? "and where each value comes from" : undefined}>
            {editing ? (
              <EditForm action={action} fields={fields} review={review} />
            ) : (
              <Arguments action={action} fields={fields} />
            )}
          </Section>
          {memories.length > 0 && (
            <Section title="Recalled" hint="what the model was given from memory">
              <div className="card rows">
                {memories.map((item) => (
                  <EvidenceQuote key={`${item.kind} ${item.threadId} ${item.id}`} item={item} />
                ))}
              </div>
            </Section>
          )}
          <Trail action={action} />
          <Context action={action} />
        </article>
      </div>
      {action.status === "pending" && !editing && <DecisionBar action={action} review={review} />}
      {maySettle(me) && action.status === "unknown" && <SettleForm action={action} onChange={onChange} />}
    </>
  );
}
