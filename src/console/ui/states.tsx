import type { ReactNode } from "react";
import { Icon, type IconName } from "./icon.js";
import { Failure } from "./notice.js";
import type { Query } from "./use-query.js";

export function Loading(): ReactNode {
  return (
    <div className="skeleton" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

export function Empty({ icon, title, children }: { icon: IconName; title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      {children && <div>{children}</div>}
    </div>
  );
}

interface Props<Data> {
  query: Query<Data> & { more?: () => void };
  /** Shown for an empty list. */
  empty?: ReactNode;
  children(data: Data): ReactNode;
}

/** A query in each of its states. If a refresh fails, the last answer stays below the error. */
export function Loaded<Data>({ query: { data, error, reload, more }, empty, children }: Props<Data>): ReactNode {
  const isEmpty = empty !== undefined && Array.isArray(data) && data.length === 0;
  return (
    <>
      <Failure error={error} retry={reload} />
      {data === undefined ? !error && <Loading /> : isEmpty ? empty : children(data)}
      {more && (
        <button type="button" className="button quiet more" onClick={more}>
          Show more
        </button>
      )}
    </>
  );
}
