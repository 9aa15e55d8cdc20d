import { Store } from "./store";

/** The dialog that any view may open. */
export const overlay = new Store<"new" | "switcher" | "keys" | null>(null);
