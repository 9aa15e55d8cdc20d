import { type ReactNode, useEffect } from "react";
import { messageOf } from "../api/client";
import type { Card, Receipt } from "../api/types";
import { amend, cancel, flush, type Outgoing, outboxOf, useReceipts } from "../session/outbox";
import { hasEnded } from "../state/inbox";
import { useStore } from "../state/store";
import { useAction } from "../state/tasks";
import { harmless, withFileNames } from "../ui/format";
import { Trouble } from "../ui/parts";

type State = "Sending" | "Queued" | "Delivered" | "Failed" | "Unconfirmed" | "Cancelled";
type Shown = { own?: Outgoing; receipt?: Receipt };

const STATES: Record<Receipt["state"], State> = {
  queued: "Queued",
  typing: "Queued",
  delivered: "Delivered",
  unconfirmed: "Unconfirmed",
  withdrawn: "Failed",
  cancelled: "Cancelled",
};

function stateOf({ own, receipt }: Shown, card: Card): State {
  if (!receipt) return own?.error ? "Failed" : "Sending";
  return receipt.state === "queued" && hasEnded(card) ? "Failed" : STATES[receipt.state];
}

/** What has become of this device's prompts, and those of others that wait. */
export function Prompts({ card, onEdit }: { card: Card; onEdit: (text: string) => void }): ReactNode {
  const [outbox, action, session] = [useStore(outboxOf(card.id)), useAction(), card.id];
  const receipts = useReceipts(session);

  const mine = outbox.map((own): Shown => ({ own, receipt: receipts.find(({ id }) => id === own.id) }));
  const others = receipts.filter(
    (receipt) =>
      STATES[receipt.state] === "Queued" && !outbox.some((own) => own.id === receipt.id || !(own.id || own.error)),
  );
  // A delivered one is shown until the next, or a later turn. One with no receipt has left the daemon's last twenty.
  const isSpent = ({ own, receipt }: Shown, index: number): boolean =>
    receipt
      ? receipt.state === "cancelled" ||
        (receipt.state === "delivered" &&
          (index < mine.length - 1 || hasEnded(card) || card.turn > (receipt.turn ?? card.turn)))
      : Boolean(own?.id && receipts[0] && Date.parse(receipts[0].created_at) > own.triedAt + 600_000);
  const spent = mine.find(isSpent)?.own?.key;
  useEffect(() => void (spent && amend(session, spent, null)), [session, spent]);

  const takeBack = async ({ own, receipt }: Shown, isKept: boolean): Promise<void> => {
    if (receipt && STATES[receipt.state] === "Queued") await cancel(session, receipt.id);
    if (own) amend(session, own.key, null);
    if (own && isKept) onEdit(own.prompt.text);
  };
  const retry = async ({ key }: Outgoing): Promise<void> => {
    amend(session, key, { error: undefined, triedAt: Date.now() });
    flush(session);
  };
  const button = (label: string, act: () => Promise<void>): ReactNode => (
    <button type="button" className="quiet" disabled={action.isRunning} onClick={() => action.run(act)}>
      {label}
    </button>
  );
  return (
    <>
      <ul className="prompts" aria-label="Prompts" aria-live="polite">
        {[...others.map((receipt): Shown => ({ receipt })), ...mine].map((shown) => {
          const [{ own, receipt }, state] = [shown, stateOf(shown, card)];
          if (state === "Cancelled") return null;
          const why = own?.error ?? (state === "Queued" ? null : receipt?.reason);
          return (
            <li key={own?.key ?? receipt?.id} className={state.toLowerCase()}>
              <b>{state}</b>
              <span>{harmless(withFileNames(own?.prompt.text ?? receipt?.text ?? "").slice(0, 200))}</span>
              {own?.error && button("Retry", () => retry(own))}
              {own && !["Sending", "Delivered"].includes(state) && button("Edit", () => takeBack(shown, true))}
              {!["Sending", "Delivered"].includes(state) &&
                button(state === "Queued" ? "Cancel" : "Dismiss", () => takeBack(shown, false))}
              {why && <small>{messageOf(why)}</small>}
            </li>
          );
        })}
      </ul>
      <Trouble>{action.error}</Trouble>
    </>
  );
}
