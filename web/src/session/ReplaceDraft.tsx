import type { ReactNode } from "react";
import { useStore } from "../state/store";
import type { Action } from "../state/tasks";
import { outboxOf, sendOverDraft, useReceipts } from "./outbox";

/** Only for a prompt of this device, since a receipt has just the start of its text. */
export function ReplaceDraft({ session, action }: { session: string; action: Action }): ReactNode {
  const receipts = useReceipts(session);
  const held = useStore(outboxOf(session)).find((own) =>
    receipts.some(({ id, state }) => id === own.id && state === "queued"),
  );
  return (
    held && (
      <button type="button" onClick={() => action.run(() => sendOverDraft(session, held))}>
        Delete that text and send
      </button>
    )
  );
}
