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

const kept = new Map<string, Store<unknown>>();

/** One that outlasts the page, and is the same in every tab. */
export function stored<T>(key: string, empty: T): Store<T> {
  const known = kept.get(key);
  if (known) return known as Store<T>;
  const read = (): T => JSON.parse(localStorage.getItem(key) ?? "null") ?? empty;
  const store = new Store(read());
  store.subscribe(() => {
    const json = JSON.stringify(store.get());
    try {
      if (json === JSON.stringify(empty)) localStorage.removeItem(key);
      else localStorage.setItem(key, json);
    } catch {
      // Where storage is full, it lasts as long as the page.
    }
  });
  addEventListener("storage", (event) => (event.key ?? key) === key && store.set(read()));
  kept.set(key, store);
  return store;
}

/** Of what is stored as `KIND/SESSION`, drops all that belongs to no session. */
export function keepOnlyOf(sessions: { has: (id: string) => boolean }): void {
  for (const key of Object.keys(localStorage)) {
    const [, session] = key.split("/");
    if (session && !sessions.has(session)) localStorage.removeItem(key);
  }
}
