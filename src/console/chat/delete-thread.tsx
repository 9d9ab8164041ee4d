import { type ReactNode, useState } from "react";
import { go } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { Confirm } from "../ui/confirm.js";

export function DeleteThread({
  user,
  threadId,
  onDeleted,
}: {
  user: string;
  threadId: string;
  onDeleted(): void;
}): ReactNode {
  const { api } = useSession();
  const [asking, setAsking] = useState(false);

  async function remove(): Promise<void> {
    await api.deleteThread(threadId);
    onDeleted();
    go({ view: "chat", user }, { replace: true });
  }

  return (
    <>
      <button type="button" className="link" onClick={() => setAsking(true)}>
        Delete conversation
      </button>
      {asking && (
        <Confirm title="Delete this conversation?" verb="Delete" onConfirm={remove} onClose={() => setAsking(false)}>
          <p>Its messages go for good, with its actions and any memory that came only from it.</p>
        </Confirm>
      )}
    </>
  );
}
