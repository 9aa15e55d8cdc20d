import { type ReactNode, useEffect, useState } from "react";
import { Link, useSearchParams } from "wouter";
import { conversationPath } from "../api/address";
import { useStream } from "../api/link";
import type { Card, Reply } from "../api/types";
import { Request } from "../session/Request";
import { hasEnded, isAwake, isBusy, useRights } from "../state/inbox";
import { Composer } from "./Composer";
import { Transcript } from "./Transcript";

/** A notification about it has been acted on, or is out of date. */
async function dismissNotifications(tag: string): Promise<void> {
  const registration = await navigator.serviceWorker?.getRegistration();
  for (const shown of (await registration?.getNotifications?.({ tag })) ?? []) shown.close();
}

export default function Live({ card }: { card: Card }): ReactNode {
  const [[query], { mayDrive }] = [useSearchParams(), useRights()];
  const [worker, wanted] = [query.get("worker") ?? undefined, query.get("request")];
  const [reply, setReply] = useState("");
  const [sent, setSent] = useState(0);
  const [met, setMet] = useState<string>();
  useStream<Reply>(!isAwake(card) || worker ? null : `/v1/sessions/${card.id}/reply`, ({ text, continues }) =>
    setReply((earlier) => (continues ? earlier + text : text)),
  );
  useEffect(() => void dismissNotifications(card.id).catch(() => {}), [card.id]);
  if (wanted && wanted !== met && wanted === card.attention?.request_id) setMet(wanted);

  return (
    <>
      <Transcript
        key={`${worker} ${hasEnded(card)}`}
        source={{ of: "session", id: card.id, worker }}
        reply={isBusy(card) && !worker ? reply : undefined}
        sent={sent}
      />
      <div className="column dock">
        {wanted && wanted !== met && card.activity !== "working" && (
          <p className="remark">The request that you were told of is no longer open.</p>
        )}
        <Request card={card} />
        {hasEnded(card) && (
          <p className="remark">
            This session has ended{card.exit_code ? ` with code ${card.exit_code}` : ""}.{" "}
            {card.conversation && <Link href={conversationPath(card, card.conversation)}>Resume or export it</Link>}
          </p>
        )}
        {mayDrive && !worker && <Composer card={card} onSend={() => setSent(sent + 1)} />}
      </div>
    </>
  );
}
