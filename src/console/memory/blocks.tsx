import { type ReactNode, useState } from "react";
import { useSession } from "../shell/session.js";
import { Icon } from "../ui/icon.js";
import { Empty, Loaded } from "../ui/states.js";
import { useQuery } from "../ui/use-query.js";
import { BlockItem } from "./block-item.js";
import { TextForm } from "./text-form.js";

function NewBlock({ user, onSaved, onClose }: { user: string; onSaved(): void; onClose(): void }): ReactNode {
  const { api } = useSession();
  const [label, setLabel] = useState("");
  const save = (value: string): Promise<void> =>
    api.setBlock(user, label.trim(), { value, expectedVersion: 0 }).then(onSaved);
  return (
    <div className="card output">
      <TextForm label="Text" onSave={save} onClose={onClose}>
        <label className="field">
          <span>Label</span>
          <input required autoCapitalize="none" value={label} onChange={({ target }) => setLabel(target.value)} />
        </label>
      </TextForm>
    </div>
  );
}

export function Blocks({ user }: { user: string }): ReactNode {
  const { api } = useSession();
  const blocks = useQuery(user, () => api.blocks(user));
  const [adding, setAdding] = useState(false);
  return (
    <>
      <div className="row spread">
        <p className="muted">Blocks are labelled notes that are in every prompt.</p>
        <button type="button" className="button" disabled={adding} onClick={() => setAdding(true)}>
          <Icon name="plus" /> Add a block
        </button>
      </div>
      {adding && <NewBlock user={user} onSaved={blocks.reload} onClose={() => setAdding(false)} />}
      <Loaded query={blocks} empty={<Empty icon="memory" title="No blocks yet" />}>
        {(items) => (
          <ul className="card rows" aria-label="Blocks">
            {items.map((block) => (
              <BlockItem key={block.label} user={user} block={block} onChange={blocks.reload} />
            ))}
          </ul>
        )}
      </Loaded>
    </>
  );
}
