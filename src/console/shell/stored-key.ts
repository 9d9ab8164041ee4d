const STORED = "recallgate.key";

export function forgetKey(): void {
  sessionStorage.removeItem(STORED);
  localStorage.removeItem(STORED);
}

/** For this tab only, unless the person asks to stay signed in. */
export function storeKey(key: string, stay: boolean): void {
  forgetKey();
  (stay ? localStorage : sessionStorage).setItem(STORED, key);
}

/** The key in use. A sign-in link's is taken out of the address, so that it isn't shown, bookmarked or shared. */
export function currentKey(): string | undefined {
  const linked = new URLSearchParams(location.hash.slice(1)).get("key");
  if (linked) {
    sessionStorage.setItem(STORED, linked);
    history.replaceState(null, "", location.pathname);
  }
  return sessionStorage.getItem(STORED) ?? localStorage.getItem(STORED) ?? undefined;
}
