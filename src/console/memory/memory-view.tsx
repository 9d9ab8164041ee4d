import { type ReactNode, useState } from "react";
import { CurrentUser } from "../shell/user-picker.js";
import { Tabs } from "../ui/tabs.js";
import { Blocks } from "./blocks.js";
import { Memories } from "./memories.js";
import { PersonalData } from "./personal-data.js";

const TABS = ["Memories", "Blocks", "Export and erase"] as const;

export function MemoryView({ user }: { user: string }): ReactNode {
  const [tab, setTab] = useState<(typeof TABS)[number]>("Memories");
  return (
    <div className="whole">
      <header className="pane-head">
        <div className="row">
          <h1>Memory</h1>
          <CurrentUser view="memory" user={user} />
        </div>
        <Tabs label="Part of memory" names={TABS} current={tab} onChange={setTab} />
      </header>
      <div className="scroll">
        <div className="page">
          {tab === "Memories" ? (
            <Memories user={user} />
          ) : tab === "Blocks" ? (
            <Blocks user={user} />
          ) : (
            <PersonalData user={user} />
          )}
        </div>
      </div>
    </div>
  );
}
