import { Component, type ReactNode } from "react";
import { asError } from "../api/http.js";
import { Notice } from "../ui/notice.js";

/** Keeps the navigation usable if a view can't be drawn. React logs the error itself. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: unknown): { error: Error } {
    return { error: asError(error) };
  }

  override render(): ReactNode {
    if (!this.state.error) return this.props.children;
    const reload = (
      <button type="button" className="button small" onClick={() => location.reload()}>
        Reload
      </button>
    );
    return (
      <div className="page">
        <Notice tone="bad" title="This view couldn't be shown" action={reload}>
          {this.state.error.message}
        </Notice>
      </div>
    );
  }
}
