import type { ReactNode } from "react";
import mark from "../favicon.svg";

export function Brand(): ReactNode {
  return (
    <div className="brand">
      <img src={mark} alt="" width={26} height={26} />
      <span>Recallgate</span>
    </div>
  );
}
