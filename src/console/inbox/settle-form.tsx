import { type ReactNode, useState } from "react";
import type { Action } from "../api/shapes.js";
import { useSession } from "../shell/session.js";
import { Icon } from "../ui/icon.js";
import { Failure } from "../ui/notice.js";
import { useTask } from "../ui/use-task.js";

export function SettleForm({ action, onChange }: { action: Action; onChange(): void }): ReactNode {
  const { api } = useSession();
  const [message, setMessage] = useState("");
  const task = useTask();
  const settle = (outcome: "succeeded" | "failed"): Promise<void> =>
    task.run(() => api.settle(action.id, { outcome, message: message || undefined }).finally(onChange));

  return (
    <div className="dock">
      <Failure error={task.error} />
      <label className="field">
        <span>Look in the system that the tool acts on. What did you find? (optional)</span>
        <input value={message} onChange={({ target }) => setMessage(target.value)} />
      </label>
      <div className="row">
        <button type="button" className="button" disabled={task.busy} onClick={() => settle("succeeded")}>
          <Icon name="check" /> It took effect
        </button>
        <button type="button" className="button" disabled={task.busy} onClick={() => settle("failed")}>
          <Icon name="close" /> It did not
        </button>
        <span className="aside">This records the outcome. It runs nothing.</span>
      </div>
    </div>
  );
}
