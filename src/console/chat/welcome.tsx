import type { ReactNode } from "react";
import { useSession } from "../shell/session.js";
import { Empty } from "../ui/states.js";

export function Welcome(): ReactNode {
  const { offline } = useSession().me.agent;
  return (
    <Empty icon="chat" title="Start a conversation">
      <p>Beside each reply you will see what its prompt was made of, and which memories were recalled.</p>
      {offline && (
        <p>
          No model is configured, so the offline model stands in. It quotes what it recalls, and turns{" "}
          <code>{"/TOOL {json}"}</code> into a call.
        </p>
      )}
    </Empty>
  );
}
