import { useRef } from "react";
import type { Page } from "../api/shapes.js";
import { type Query, useQuery } from "./use-query.js";

export interface Pages<Item> extends Query<Item[]> {
  /** Set while there is a further page. */
  more?: () => void;
}

/** A paged list. A refresh reads every page that is on show, so that none of them goes stale. */
export function usePages<Item>(
  key: string,
  load: (cursor?: string) => Promise<Page<Item>>,
  everyMs?: number,
): Pages<Item> {
  const shown = useRef({ key, pages: 1 });

  async function loadAll(): Promise<Page<Item>> {
    if (shown.current.key !== key) shown.current = { key, pages: 1 };
    let all = await load();
    for (let page = 1; page < shown.current.pages && all.nextCursor; page++) {
      const next = await load(all.nextCursor);
      all = { ...next, items: [...all.items, ...next.items] };
    }
    return all;
  }
  const { data, error, reload } = useQuery(key, loadAll, everyMs);

  function more(): void {
    shown.current.pages++;
    reload();
  }
  return { data: data?.items, error, reload, more: data?.nextCursor ? more : undefined };
}
