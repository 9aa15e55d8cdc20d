import { ArrowLeft, Ellipsis, Info, SearchX } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link, Redirect } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { conversationPath, onHost } from "../api/address";
import { api, messageOf, ofSession } from "../api/client";
import type { Card } from "../api/types";
import { hasEnded, isAsleep, isAwake, useCard, useRights } from "../state/inbox";
import { type Action, useAction } from "../state/tasks";
import { cost, dotted, fromHome, harmless, titleOf, worktreeOf } from "../ui/format";
import { onDemand } from "../ui/onDemand";
import { Dialog, Empty, Loading, Menu, Trouble } from "../ui/parts";
import { Status } from "../ui/Status";
import { Asleep } from "./Asleep";
import { putToSleep } from "./sleep";

export const Conversation = onDemand(() => import("../conversation/Live"));
const Terminal = onDemand(() => import("../terminal/TerminalView"));
const Changes = onDemand(() => import("./Changes"));

type Deed = "Rename" | "Kill" | "Remove";

const WARNINGS: Record<Deed, string> = {
  Rename: "",
  Kill: "Every process in it ends. Its conversation can still be read and resumed.",
  Remove: "Its screen and uploads are deleted. Its conversation stays in the history.",
};

function Confirm({ card, deed, onClose }: { card: Card; deed: Deed; onClose: () => void }): ReactNode {
  const [name, setName] = useState(card.name);
  const [action, own] = [useAction(), ofSession(card.id)];
  const act = {
    Rename: () => api.PATCH("/v1/sessions/{session}", { ...own, body: { name: name.trim() } }),
    Kill: () => api.POST("/v1/sessions/{session}/kill", { ...own, body: {} }),
    Remove: () => api.DELETE("/v1/sessions/{session}", own).then(() => navigate("/")),
  }[deed];
  return (
    <Dialog title={`${deed} ${card.name}`} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          action.run(() => act().then(onClose));
        }}
      >
        {deed === "Rename" ? (
          <label>
            Name
            <input value={name} onChange={(event) => setName(event.target.value)} autoCapitalize="off" required />
          </label>
        ) : (
          <p>{WARNINGS[deed]}</p>
        )}
        <Trouble>{action.error}</Trouble>
        <footer>
          <button type="button" onClick={onClose}>
            Cancel
          </button>
          <button type="submit" className={deed === "Rename" ? "primary" : "danger"} disabled={action.isRunning}>
            {deed}
          </button>
        </footer>
      </form>
    </Dialog>
  );
}

function Heading({ card, sleeping }: { card: Card; sleeping: Action }): ReactNode {
  const [deed, setDeed] = useState<Deed>();
  const { mayDrive, mayManage } = useRights();
  const deeds: [Deed, boolean][] = [
    ["Rename", mayManage],
    ["Kill", mayDrive && !hasEnded(card)],
    ["Remove", mayManage && hasEnded(card)],
  ];
  const context = card.usage?.context;
  const fill = context?.window && `${Math.floor((100 * context.tokens) / context.window)}% of context`;
  const facts = [
    card.topic && card.name,
    worktreeOf(card),
    card.usage && cost(card.usage),
    fill,
    onHost(card, fromHome(card.cwd)),
  ];
  return (
    <header className="bar">
      <Link href="/" className="icon back" aria-label="Back to the inbox">
        <ArrowLeft />
      </Link>
      <hgroup>
        <h1>{titleOf(card)}</h1>
        <p className="facts">
          <Status card={card} />
          <span>{dotted(facts)}</span>
        </p>
      </hgroup>
      {(mayDrive || card.conversation) && (
        <Menu icon={Ellipsis} label="Session actions">
          {card.conversation && <Link href={conversationPath(card, card.conversation)}>Open in history</Link>}
          {mayDrive && isAwake(card) && (
            <button type="button" disabled={sleeping.isRunning} onClick={() => sleeping.run(() => putToSleep(card.id))}>
              Sleep
            </button>
          )}
          {deeds.map(
            ([own, isOffered]) =>
              isOffered && (
                <button key={own} type="button" onClick={() => setDeed(own)}>
                  {own}…
                </button>
              ),
          )}
        </Menu>
      )}
      {deed && <Confirm card={card} deed={deed} onClose={() => setDeed(undefined)} />}
      {sleeping.error && (
        <Dialog title={`Sleep ${card.name}`} onClose={sleeping.clear}>
          <Trouble>{sleeping.error}</Trouble>
          <footer>
            <button type="button" onClick={sleeping.clear}>
              Close
            </button>
          </footer>
        </Dialog>
      )}
    </header>
  );
}

export function SessionView({ wanted, tab }: { wanted: string; tab?: string }): ReactNode {
  const [card, sleeping] = [useCard(wanted), useAction()];
  // An agent that is typed into a shell must not take the terminal away.
  const [opensWith, setOpensWith] = useState<string>();
  if (card === undefined) return <Loading />;
  if (card === null) {
    return (
      <Empty icon={SearchX} title="There is no such session">
        <Link href="/">Go to the inbox</Link>
      </Empty>
    );
  }
  // A name may change, or pass to another session.
  if (card.id !== wanted) return <Redirect to={`/s/${card.id}${tab ? `/${tab}` : ""}${location.search}`} replace />;
  if (!opensWith) setOpensWith(card.agent ? "conversation" : "terminal");
  const shown = tab ?? opensWith;
  const View = shown === "terminal" ? Terminal : shown === "changes" ? Changes : Conversation;
  const tabs = [...(card.agent || shown === "conversation" ? ["Conversation"] : []), "Terminal", "Changes"];
  return (
    <>
      <Heading card={card} sleeping={sleeping} />
      <nav className="tabs" aria-label="Session">
        {tabs.map((label) => (
          <Link
            key={label}
            href={`/s/${card.id}/${label.toLowerCase()}`}
            replace
            aria-current={label.toLowerCase() === shown ? "page" : undefined}
          >
            {label}
          </Link>
        ))}
      </nav>
      {isAsleep(card) && <Asleep card={card} />}
      {card.note && (
        <div className="toolbar notice">
          <Info /> <p>{harmless(messageOf(card.note))}</p>
        </div>
      )}
      {sleeping.isRunning && shown === "terminal" ? <Loading>Going to sleep…</Loading> : <View card={card} />}
    </>
  );
}
