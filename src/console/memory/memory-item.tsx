import { type ReactNode, useState } from "react";
import type { Hit } from "../api/shapes.js";
import { href } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { Badge } from "../ui/badge.js";
import { Confirm } from "../ui/confirm.js";
import { Exact } from "../ui/exact.js";
import { dayOf } from "../ui/time.js";
import { capitalized, scoreText } from "../ui/words.js";
import { Provenance } from "./provenance.js";
import { TextForm } from "./text-form.js";

/** A memory from the list, or a hit of a search. */
export type Item = Omit<Hit, "score" | "channels"> & { score?: number };

export function MemoryItem({ user, item, onChange }: { user: string; item: Item; onChange(): void }): ReactNode {
  const { api } = useSession();
  const [doing, setDoing] = useState<"edit" | "forget">();
  const [traced, setTraced] = useState(false);
  const { id, kind, text, passage, role, threadId = "", trust, createdAt, score } = item;
  const isMessage = kind === "message";
  const close = (): void => setDoing(undefined);
  const forget = (): Promise<void> =>
    (isMessage ? api.forgetMessage(threadId, id) : api.forget(user, id)).then(onChange);

  if (doing === "edit") {
    return (
      <li>
        <TextForm
          label="New wording"
          initial={text}
          onSave={(next) => api.edit(user, id, next).then(onChange)}
          onClose={close}
        />
      </li>
    );
  }
  return (
    <li className="memory">
      <p dir="auto">
        <Exact text={passage ?? text} />
      </p>
      <div className="row spread">
        <p className="meta">
          <Badge tone={isMessage ? "neutral" : "info"}>{isMessage ? `Message from ${role}` : capitalized(kind)}</Badge>
          {trust === "untrusted" && <Badge tone="bad">Untrusted</Badge>}
          <span>{dayOf(createdAt)}</span>
          {score !== undefined && <span>Score {scoreText(score)}</span>}
        </p>
        <div className="row tight">
          {isMessage ? (
            <a className="button small quiet" href={href({ view: "chat", user, id: threadId })}>
              Open conversation
            </a>
          ) : (
            <>
              <button
                type="button"
                className="button small quiet"
                aria-expanded={traced}
                onClick={() => setTraced(!traced)}
              >
                History and sources
              </button>
              <button type="button" className="button small quiet" onClick={() => setDoing("edit")}>
                Edit
              </button>
            </>
          )}
          <button type="button" className="button small quiet" onClick={() => setDoing("forget")}>
            Forget
          </button>
        </div>
      </div>
      {traced && <Provenance user={user} id={id} />}
      {doing === "forget" && (
        <Confirm title={`Forget this ${kind}?`} verb="Forget for good" onConfirm={forget} onClose={close}>
          <p className="card output clamp">
            <Exact text={passage ?? text} />
          </p>
          <p>
            {isMessage
              ? "It leaves the transcript, with any memory that came only from it."
              : "Its edits go too. The messages that it came from stay, and it won't be drawn from them again."}
          </p>
        </Confirm>
      )}
    </li>
  );
}
