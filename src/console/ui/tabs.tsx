import type { ReactNode } from "react";

interface Props<Name extends string> {
  label: string;
  names: readonly Name[];
  current: Name;
  onChange(name: NoInfer<Name>): void;
}

export function Tabs<Name extends string>({ label, names, current, onChange }: Props<Name>): ReactNode {
  return (
    <fieldset className="tabs" aria-label={label}>
      {names.map((name) => (
        <button key={name} type="button" aria-pressed={name === current} onClick={() => onChange(name)}>
          {name}
        </button>
      ))}
    </fieldset>
  );
}
