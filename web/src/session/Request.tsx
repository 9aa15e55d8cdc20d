import { MessageCircleQuestion, ShieldQuestion, TriangleAlert, X } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { Link } from "wouter";
import { api, ofSession } from "../api/client";
import type { Attention, Card, Choice } from "../api/types";
import { useRights } from "../state/inbox";
import { useAction } from "../state/tasks";
import { harmless } from "../ui/format";
import { IconButton, Trouble } from "../ui/parts";
import { isHeldByDraft, type Option, offerOf } from "./dialog";
import { ReplaceDraft } from "./ReplaceDraft";
import { RequestText } from "./RequestText";

/** A tap that comes sooner after a request was meant for what was there before. */
const GUARD_MS = 400;
const ICONS = { approval: ShieldQuestion, input: MessageCircleQuestion, warning: TriangleAlert };

function Open({ card, request }: { card: Card; request: Attention }): ReactNode {
  const [action, { mayDrive }] = [useAction(), useRights()];
  const [isArmed, setIsArmed] = useState(false);
  const [words, setWords] = useState("");
  const [ticked, setTicked] = useState<number[]>([]);
  useEffect(() => {
    const timer = setTimeout(() => setIsArmed(true), GUARD_MS);
    return () => clearTimeout(timer);
  }, []);

  const { request_id, kind, takes_several } = request;
  const [{ isApproval, options, takesWords, canDismiss }, Icon] = [offerOf(request), ICONS[kind]];
  const answer = (choice: Choice): Promise<void> =>
    action.run(() =>
      api.POST("/v1/sessions/{session}/answer", { ...ofSession(card.id), body: { request_id, ...choice } }),
    );
  const button = (label: string, choice: Choice, className?: string, key = label): ReactNode => (
    <button key={key} type="button" className={className} onClick={() => answer(choice)}>
      {harmless(label)}
    </button>
  );
  const pick = ({ shown, number }: Option): ReactNode =>
    button(shown, { choice: "options", numbers: [number] }, isApproval ? "quiet" : undefined, String(number));
  const tick = ({ shown, number }: Option): ReactNode => (
    <label key={number} className="tick">
      <input
        type="checkbox"
        checked={ticked.includes(number)}
        onChange={({ target }) =>
          setTicked(target.checked ? [...ticked, number] : ticked.filter((own) => own !== number))
        }
      />
      {harmless(shown)}
    </label>
  );
  const isDisabled = !isArmed || action.isRunning;

  return (
    <section className={`request ${kind}`} aria-label={`Request of ${card.name}`}>
      <h2>
        <Icon /> <span>{harmless(request.reason)}</span>
        <Link href={`/s/${card.id}/terminal`}>Terminal</Link>
        {mayDrive && canDismiss && (
          <IconButton icon={X} label="Dismiss (Esc)" disabled={isDisabled} onClick={() => answer({ choice: "deny" })} />
        )}
      </h2>
      <RequestText card={card} request={request} />
      {mayDrive && kind !== "warning" && (
        <fieldset disabled={isDisabled}>
          <div className="answers">
            {isApproval && [button("Approve", { choice: "approve" }, "primary"), button("Deny", { choice: "deny" })]}
            {options.map(takes_several ? tick : pick)}
            {ticked.length > 0 && button("Submit", { choice: "options", numbers: ticked }, "primary")}
            {isHeldByDraft(request) && <ReplaceDraft session={card.id} action={action} />}
          </div>
          {takesWords && (
            <form
              onSubmit={(event) => {
                event.preventDefault();
                answer(isApproval ? { choice: "deny", reason: words } : { choice: "text", text: words });
              }}
            >
              <input
                aria-label={isApproval ? "What to do instead" : "Your own answer"}
                placeholder={isApproval ? "Or say what to do instead" : "Your own answer"}
                value={words}
                onChange={(event) => setWords(event.target.value)}
              />
              {words.trim() && <button type="submit">{isApproval ? "Deny and send" : "Answer"}</button>}
            </form>
          )}
        </fieldset>
      )}
      <Trouble>{action.error}</Trouble>
    </section>
  );
}

export function Request({ card }: { card: Card }): ReactNode {
  return card.attention && <Open key={card.attention.request_id} card={card} request={card.attention} />;
}
