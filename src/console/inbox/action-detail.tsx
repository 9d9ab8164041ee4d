import type { ReactNode } from "react";
import { failedWith } from "../api/http.js";
import { useSession } from "../shell/session.js";
import { Failure } from "../ui/notice.js";
import { Loaded } from "../ui/states.js";
import { LIVE_MS, useQuery } from "../ui/use-query.js";
import { Review } from "./review.js";

export function ActionDetail({ id, onChange }: { id: string; onChange(): void }): ReactNode {
  const { api } = useSession();
  const action = useQuery(id, () => api.action(id), LIVE_MS);

  function changed(): void {
    action.reload();
    onChange();
  }

  // An erased action must not stay on show.
  const gone = failedWith(action.error, "action_not_found");
  if (!action.data || gone) {
    return (
      <div className="page">
        {gone ? <Failure error={action.error} /> : <Loaded query={action}>{() => null}</Loaded>}
      </div>
    );
  }
  return <Review action={action.data} trouble={action.error} onChange={changed} />;
}
