import { Fragment, type ReactNode, useEffect } from "react";
import { navigate } from "wouter/use-browser-location";
import type { Card } from "./api/types";
import { NewSession } from "./inbox/NewSession";
import { Switcher } from "./inbox/Switcher";
import { cards, inOrder, sectionsOf } from "./state/inbox";
import { overlay } from "./state/overlay";
import { useStore } from "./state/store";
import { Dialog } from "./ui/parts";

function openSession(): string | undefined {
  return /^\/s\/([^/]+)/.exec(location.pathname)?.[1];
}

function step(among: Card[], by: 1 | -1): void {
  const index = among.findIndex((card) => card.id === openSession());
  const next = among.at((index < 0 ? Math.min(by, 0) : index + by) % among.length);
  if (next) navigate(`/s/${next.id}`);
}

function showTab(tab: string): void {
  if (openSession()) navigate(`/s/${openSession()}${tab}`);
}

const SHORTCUTS: Record<string, [what: string, act: () => void]> = {
  n: ["Start a session", () => overlay.set("new")],
  a: ["Next that needs you", () => step(sectionsOf(cards.get()).waiting, 1)],
  j: ["Next session", () => step(inOrder(sectionsOf(cards.get())), 1)],
  k: ["Previous session", () => step(inOrder(sectionsOf(cards.get())), -1)],
  r: ["Reply", () => document.getElementById("prompt")?.focus()],
  1: ["Conversation", () => showTab("/conversation")],
  2: ["Terminal", () => showTab("/terminal")],
  3: ["Changes", () => showTab("/changes")],
  i: ["Inbox", () => navigate("/")],
  "/": ["Search history", () => navigate("/history")],
  u: ["Usage", () => navigate("/usage")],
  "?": ["These shortcuts", () => overlay.set("keys")],
};

const OTHER_KEYS: [keys: string, what: string][] = [
  ["Ctrl K", "Go to a session or a view"],
  ["Ctrl Enter", "Send into the running turn"],
  ["Esc", "Leave a field"],
  ["Ctrl \\", "Leave the terminal"],
];

function press(event: KeyboardEvent): void {
  const field = event.target instanceof Element ? event.target.closest<HTMLElement>("input, textarea, select") : null;
  const hasModifier = event.ctrlKey || event.metaKey;
  if (event.defaultPrevented || event.isComposing || document.querySelector("dialog[open]")) return;
  if (field && event.key === "Escape") field.blur();
  const plain = field || hasModifier || event.altKey ? undefined : SHORTCUTS[event.key]?.[1];
  const act = hasModifier && event.key === "k" ? () => overlay.set("switcher") : plain;
  if (act) event.preventDefault();
  act?.();
}

export function Overlays(): ReactNode {
  const open = useStore(overlay);
  useEffect(() => {
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, []);
  const close = (): void => overlay.set(null);
  if (open === "new") return <NewSession onClose={close} />;
  if (open === "switcher") return <Switcher onClose={close} />;
  return (
    open && (
      <Dialog title="Keyboard shortcuts" onClose={close}>
        <dl className="keys">
          {[...Object.entries(SHORTCUTS).map(([key, [what]]) => [key, what]), ...OTHER_KEYS].map(([keys, what]) => (
            <Fragment key={keys}>
              <dt>
                <kbd>{keys}</kbd>
              </dt>
              <dd>{what}</dd>
            </Fragment>
          ))}
        </dl>
      </Dialog>
    )
  );
}
