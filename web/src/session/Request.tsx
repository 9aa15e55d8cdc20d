import { MessageCircleQuestion, ShieldQuestion, TriangleAlert } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { Link } from "wouter";
import { api, ofSession } from "../api/client";
import type { Attention, Card, Choice } from "../api/types";
import { useRights } from "../state/inbox";
import { useAction } from "../state/tasks";
import { harmless } from "../ui/format";
import { Trouble } from "../ui/parts";

/** A tap that comes sooner after a request was meant for what was there before. */
const GUARD_MS = 400;
/** These options only open a field, which the card has itself. */
const OPENS_FIELD = /^(type|none of the above|other|enter a custom)\b/i;
/** Approve and Deny stand for these. */
const PLAIN = /^(yes|no|allow once|reject)$|^no\b|^yes, proceed/i;

const LONGEST_HEADING = 60;
const ICONS = { approval: ShieldQuestion, input: MessageCircleQuestion, warning: TriangleAlert };

/** The dialog as the terminal shows it, up to its options. */
function detailOf({ detail = "", options = [], reason }: Attention): string {
  const lines = detail.split("\n");
  const first = lines.findLastIndex((line) => /^\W*1\. /.test(line) && line.includes(options[0]?.slice(0, 20) ?? ""));
  const hasDescriptions = lines.slice(first).some((line) => /^\s+[^\s\d]/.test(line));
  const shown = lines
    .slice(0, first > 0 && !hasDescriptions ? first : undefined)
    .join("\n")
    .trim();
  // A heading is cut, and nobody must approve what they cannot see.
  if (reason.length > LONGEST_HEADING) return shown || reason;
  return shown === reason ? "" : shown;
}

function Open({ card, request }: { card: Card; request: Attention }): ReactNode {
  const [action, { mayDrive }] = [useAction(), useRights()];
  const [isArmed, setIsArmed] = useState(false);
  const [words, setWords] = useState("");
  const [ticked, setTicked] = useState<string[]>([]);
  useEffect(() => {
    const timer = setTimeout(() => setIsArmed(true), GUARD_MS);
    return () => clearTimeout(timer);
  }, []);

  const { request_id, kind, options = [], takes_several } = request;
  const [isApproval, Icon, detail] = [kind === "approval", ICONS[kind], detailOf(request)];
  const answer = (choice: Choice): Promise<void> =>
    action.run(() =>
      api.POST("/v1/sessions/{session}/answer", { ...ofSession(card.id), body: { request_id, ...choice } }),
    );
  const button = (label: string, choice: Choice, className?: string): ReactNode => (
    <button key={label} type="button" className={className} onClick={() => answer(choice)}>
      {harmless(label)}
    </button>
  );
  const offered = options.filter((label) => !OPENS_FIELD.test(label) && !(isApproval && PLAIN.test(label)));
  const numberOf = (label: string): number => options.indexOf(label) + 1;
  const takesWords = isApproval || (!takes_several && (card.activity !== "blocked" || offered.length < options.length));
  const tick = (label: string): ReactNode => (
    <label key={label} className="tick">
      <input
        type="checkbox"
        checked={ticked.includes(label)}
        onChange={({ target }) =>
          setTicked(target.checked ? [...ticked, label] : ticked.filter((own) => own !== label))
        }
      />
      {harmless(label)}
    </label>
  );

  return (
    <section className={`request ${kind}`} aria-label={`Request of ${card.name}`}>
      <h2>
        <Icon /> <span>{harmless(request.reason)}</span>
        <Link href={`/s/${card.id}/terminal`}>Terminal</Link>
      </h2>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls */}
      {detail && <pre tabIndex={0}>{harmless(detail)}</pre>}
      {mayDrive && kind !== "warning" && (
        <fieldset disabled={!isArmed || action.isRunning}>
          <div className="answers">
            {isApproval && [button("Approve", { choice: "approve" }, "primary"), button("Deny", { choice: "deny" })]}
            {offered.map((label) =>
              takes_several
                ? tick(label)
                : button(label, { choice: "text", text: label }, isApproval ? "quiet" : undefined),
            )}
            {ticked.length > 0 && button("Submit", { choice: "text", text: ticked.map(numberOf).join(",") }, "primary")}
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
