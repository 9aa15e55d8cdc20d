import { useSyncExternalStore } from "react";

/** A value that components can follow. */
export class Store<T> {
  private value: T;
  private readonly listeners = new Set<() => void>();

  constructor(value: T) {
    this.value = value;
  }

  readonly get = (): T => this.value;

  readonly subscribe = (listener: () => void): (() => void) => {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  };

  set(value: T): void {
    this.value = value;
    for (const listener of this.listeners) listener();
  }
}

export function useStore<T>(store: Store<T>): T {
  return useSyncExternalStore(store.subscribe, store.get);
}

class Stored<T> extends Store<T> {
  private readonly key: string;
  private readonly empty: T;

  constructor(key: string, empty: T) {
    super(read(key, empty));
    this.key = key;
    this.empty = empty;
    // Not written back, since the other tab may have written again by now.
    addEventListener("storage", (event) => (event.key ?? key) === key && super.set(read(key, empty)));
  }

  override set(value: T): void {
    const json = JSON.stringify(value);
    try {
      if (json === JSON.stringify(this.empty)) localStorage.removeItem(this.key);
      else localStorage.setItem(this.key, json);
    } catch {
      // Where storage is full, it lasts as long as the page.
    }
    super.set(value);
  }
}

function read<T>(key: string, empty: T): T {
  try {
    return JSON.parse(localStorage.getItem(key) ?? "null") ?? empty;
  } catch {
    // Another app may have been served on this port before.
    return empty;
  }
}

const kept = new Map<string, Store<unknown>>();

/** One that outlasts the page, and is the same in every tab. */
export function stored<T>(key: string, empty: T): Store<T> {
  if (!kept.has(key)) kept.set(key, new Stored(key, empty));
  return kept.get(key) as Store<T>;
}

/** Of what is stored as `KIND/SESSION`, drops all that belongs to no session. */
export function keepOnlyOf(sessions: { has: (id: string) => boolean }): void {
  for (const key of Object.keys(localStorage)) {
    const [, session] = key.split("/");
    if (session && !sessions.has(session)) localStorage.removeItem(key);
  }
}
