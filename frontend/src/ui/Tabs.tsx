import type { ReactNode } from "react";

interface Props<T extends string> {
  tabs: Record<T, ReactNode>;
  current: T;
  onChange(tab: NoInfer<T>): void;
  children?: ReactNode;
}

export function Tabs<T extends string>({ tabs, current, onChange, children }: Props<T>) {
  return (
    <div className="bar">
      <div role="tablist">
        {(Object.keys(tabs) as T[]).map((tab) => (
          <button
            type="button"
            role="tab"
            key={tab}
            aria-selected={tab === current}
            onClick={() => onChange(tab)}
          >
            {tabs[tab]}
          </button>
        ))}
      </div>
      {children}
    </div>
  );
}
