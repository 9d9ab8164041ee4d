import { type ReactNode, useCallback, useEffect, useMemo, useState } from "react";
import { createApi } from "../api/api.js";
import { Loaded } from "../ui/states.js";
import { useQuery } from "../ui/use-query.js";
import { SessionContext } from "./session.js";
import { Shell } from "./shell.js";
import { SignIn } from "./sign-in.js";
import { currentKey, forgetKey } from "./stored-key.js";

function SignedIn({ apiKey, onSignOut }: { apiKey: string; onSignOut(why?: Error | string): void }): ReactNode {
  const api = useMemo(() => createApi(apiKey, onSignOut), [apiKey, onSignOut]);
  const me = useQuery("me", api.me);
  if (!me.data) {
    return (
      <main className="gate">
        <Loaded query={me}>{() => null}</Loaded>
      </main>
    );
  }
  return (
    <SessionContext value={{ api, me: me.data, signOut: onSignOut }}>
      <Shell />
    </SessionContext>
  );
}

export function App(): ReactNode {
  const [key, setKey] = useState(currentKey);
  const [parting, setParting] = useState<Error | string>();

  // A sign-in link may be pasted into a tab that is open, and signing out in one tab signs out those that share its key.
  useEffect(() => {
    const sync = (): void => setKey(currentKey());
    const events = ["hashchange", "storage"];
    for (const event of events) window.addEventListener(event, sync);
    return () => {
      for (const event of events) window.removeEventListener(event, sync);
    };
  }, []);

  const signOut = useCallback((why?: Error | string) => {
    forgetKey();
    setKey(undefined);
    setParting(why);
    document.title = "Recallgate";
  }, []);

  if (key === undefined) return <SignIn why={parting} onSignIn={setKey} />;
  return <SignedIn key={key} apiKey={key} onSignOut={signOut} />;
}
