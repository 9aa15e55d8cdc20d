import { CircleCheck } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { Request } from "../session/Request";
import { cards, inOrder, isAwake, isBusy, sectionsOf } from "../state/inbox";
import { overlay } from "../state/overlay";
import { useStore } from "../state/store";
import { counted, lastPart, titleOf } from "../ui/format";
import { Empty, Loading } from "../ui/parts";
import { Elapsed } from "../ui/Status";

/** Beside the list, on a wide screen: every open request, to be answered in place. */
export function Overview(): ReactNode {
  const all = useStore(cards);
  const sections = sectionsOf(all);
  const running = inOrder(sections).filter(isAwake);
  if (!all) return <Loading />;
  if (!sections.waiting.length) {
    return (
      <Empty icon={CircleCheck} title="Nobody needs you">
        <p>
          {counted(running.length, "session")} running, {running.filter(isBusy).length} at work
          {sections.asleep.length > 0 && `, ${sections.asleep.length} asleep`}.
        </p>
        <button type="button" className="quiet" onClick={() => overlay.set("keys")}>
          Keyboard shortcuts <kbd>?</kbd>
        </button>
      </Empty>
    );
  }
  return (
    <>
      <header className="bar">
        <h1>Needs you</h1>
      </header>
      <div className="scroll">
        <div className="column stack">
          {sections.waiting.map((card) => (
            <section key={card.id}>
              <p className="byline">
                <Link href={`/s/${card.id}`}>{titleOf(card)}</Link> {lastPart(card.project)} · waiting{" "}
                <Elapsed since={card.since} />
              </p>
              <Request card={card} />
            </section>
          ))}
        </div>
      </div>
    </>
  );
}
