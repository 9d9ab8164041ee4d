import type { ReactNode } from "react";
import { useSession } from "../shell/session.js";
import { Notice, TryAgain } from "../ui/notice.js";
import { LIVE_MS, useQuery } from "../ui/use-query.js";

/** Follows a last message that this page isn't sending: its turn is either under way elsewhere, or has failed. */
export function Unanswered({ threadId, retry }: { threadId: string; retry?: () => void }): ReactNode {
  const { api } = useSession();
  const thread = useQuery(threadId, () => api.thread(threadId), LIVE_MS).data;
  if (!thread) return null;
  if (thread.status === "busy") return <p className="typing">Working…</p>;
  return (
    <Notice tone="warn" action={retry && <TryAgain onClick={retry} />}>
      This message has no reply.
    </Notice>
  );
}
