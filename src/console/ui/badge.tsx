import type { ReactNode } from "react";
import { Icon, type IconName } from "./icon.js";

export type Tone = "neutral" | "good" | "warn" | "bad" | "info";

interface Props {
  tone?: Tone;
  icon?: IconName;
  children: ReactNode;
}

export function Badge({ tone = "neutral", icon, children }: Props): ReactNode {
  return (
    <span className={`badge ${tone}`}>
      {icon && <Icon name={icon} />}
      {children}
    </span>
  );
}
