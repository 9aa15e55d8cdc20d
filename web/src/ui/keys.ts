import type { KeyboardEvent } from "react";

/** Not the Enter that ends a composition, which Safari reports only by its key code. */
export function isEnter(event: KeyboardEvent): boolean {
  return event.key === "Enter" && !event.shiftKey && !event.nativeEvent.isComposing && event.keyCode !== 229;
}
