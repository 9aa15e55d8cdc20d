import { Plus, Search, Sprout } from "lucide-react";
import { memo, type ReactNode, useState } from "react";
import { Link, useRoute } from "wouter";
import type { Card } from "../api/types";
import { cards, isAsleep, isAwake, needsPerson, sectionsOf, useRights } from "../state/inbox";
import { overlay } from "../state/overlay";
import { useStore } from "../state/store";
import { cost, dotted, fromHome, harmless, lastPart, titleOf, worktreeOf } from "../ui/format";
import { Empty, IconButton, Loading } from "../ui/parts";
import { Status } from "../ui/Status";

const Entry = memo(function Entry({ card, isOpen }: { card: Card; isOpen: boolean }): ReactNode {
  const line =
    card.attention?.reason ??
    (card.activity === "unreachable" ? card.note : null) ??
    card.last_line?.replace(/\*\*|`|^#+ /g, "") ??
    card.note ??
    (card.agent ? "No prompt yet" : card.title || card.argv.join(" "));
  const facts = [
    (needsPerson(card) || !isAwake(card)) && card.host,
    card.topic ? card.name : card.agent,
    (needsPerson(card) || isAsleep(card)) && lastPart(card.project),
    worktreeOf(card),
  ];
  return (
    <li>
      <Link href={`/s/${card.id}`} className="entry" aria-current={isOpen ? "page" : undefined}>
        <b>{titleOf(card)}</b>
        <span className="figure">{card.usage && cost(card.usage)}</span>
        <span className="line">{harmless(line)}</span>
        <span className="facts">
          <Status card={card} />
          <span>{dotted(facts.filter((fact) => fact !== (card.topic ?? card.name)))}</span>
        </span>
      </Link>
    </li>
  );
});

export function SessionList(): ReactNode {
  const [all, { mayManage }] = [useStore(cards), useRights()];
  const [, route] = useRoute("/s/:id/:tab?");
  const [showsEnded, setShowsEnded] = useState(false);
  const { waiting, projects, asleep, ended } = sectionsOf(all);
  const list = (own: Card[]): ReactNode => (
    <ul>
      {own.map((card) => (
        <Entry key={card.id} card={card} isOpen={card.id === route?.id} />
      ))}
    </ul>
  );
  return (
    <aside className="sessions" aria-label="Sessions">
      <header className="bar">
        <img src="/icon.svg" alt="" />
        <h1>cotter</h1>
        <IconButton icon={Search} label="Go to…" onClick={() => overlay.set("switcher")} />
        {mayManage && (
          <IconButton icon={Plus} label="New session" className="primary" onClick={() => overlay.set("new")} />
        )}
      </header>
      <div className="scroll">
        {!all && <Loading />}
        {waiting.length > 0 && (
          <section className="waiting">
            <h2>Needs you</h2>
            {list(waiting)}
          </section>
        )}
        {projects.map(([project, own]) => (
          <section key={project}>
            <h2 title={project}>
              {lastPart(project)} <span>{fromHome(project)}</span>
            </h2>
            {list(own)}
          </section>
        ))}
        {asleep.length > 0 && (
          <section className="sleeping">
            <h2>Asleep</h2>
            {list(asleep)}
          </section>
        )}
        {all?.size === ended.length && (
          <Empty icon={Sprout} title="Nothing is running">
            <p>
              Start a session with +, or run <code>cotter new claude</code>.
            </p>
          </Empty>
        )}
        {ended.length > 0 && (
          <details onToggle={(event) => setShowsEnded(event.currentTarget.open)}>
            <summary>Ended ({ended.length})</summary>
            {showsEnded && list(ended)}
          </details>
        )}
      </div>
    </aside>
  );
}
