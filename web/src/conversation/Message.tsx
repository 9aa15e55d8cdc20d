import { Bot, ChevronRight, Circle, CircleCheck, CircleDot, CircleX } from "lucide-react";
import { createContext, memo, type ReactNode, use, useEffect, useMemo, useState } from "react";
import { Link } from "wouter";
import type { Event, EventOf, Todo } from "../api/types";
import { useAction, useLoaded } from "../state/tasks";
import { DiffRow, Tally } from "../ui/Diff";
import { counted, harmless, moment, withFileNames } from "../ui/format";
import { Trouble } from "../ui/parts";
import { changesOf, codeOf, startsSubagent, subjectOf } from "./calls";
import type { Feed } from "./feed";
import { Code, Markdown } from "./Markdown";
import type { Row } from "./rows";

/** What rows share. A row that scrolls away is unmounted, so what it has unfolded is kept here. */
export type Reading = { feed: Feed; unfolded: Map<number, boolean>; workerLink: (call: string) => string };

export const ReadingContext = createContext<Reading>(null as never);

const LINES_SHOWN_UNASKED = 14;
const MOST_LINES = 1000;
const STEPS = { pending: Circle, in_progress: CircleDot, completed: CircleCheck };

type FoldProps = { seq: number; summary: ReactNode; isOpenAtFirst?: boolean; children: () => ReactNode };

function Fold({ seq, summary, isOpenAtFirst = false, children }: FoldProps): ReactNode {
  const { unfolded } = use(ReadingContext);
  const [isOpen, setIsOpen] = useState(unfolded.get(seq) ?? isOpenAtFirst);
  const toggle = (): void => {
    unfolded.set(seq, !isOpen);
    setIsOpen(!isOpen);
  };
  return (
    <div className="fold">
      <button type="button" aria-expanded={isOpen} onClick={toggle}>
        <ChevronRight className="chevron" />
        {summary}
      </button>
      {isOpen && <div className="unfolded">{children()}</div>}
    </div>
  );
}

function Rest({ event }: { event?: Event }): ReactNode {
  const [{ feed }, action] = [use(ReadingContext), useAction()];
  return (
    event?.truncated && (
      <>
        <button
          type="button"
          className="quiet"
          disabled={action.isRunning}
          onClick={() => action.run(() => feed.complete(event))}
        >
          Show all
        </button>
        <Trouble>{action.error}</Trouble>
      </>
    )
  );
}

function Pictures({ event }: { event: Event }): ReactNode {
  const { feed } = use(ReadingContext);
  const [isLarge, setIsLarge] = useState(false);
  return useLoaded(event.cursor, () => feed.images(event)).value?.map((url) => (
    <button key={url} type="button" className="picture" aria-pressed={isLarge} onClick={() => setIsLarge(!isLarge)}>
      <img src={url} alt="Attachment" />
    </button>
  ));
}

function hasImages(event?: { text: string }): boolean {
  return /\[image( #\d+)?\]/i.test(event?.text ?? "");
}

function Plain({ event }: { event: Event & { text: string } }): ReactNode {
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls */}
      <pre className="output" tabIndex={0}>
        {harmless(event.text) || "(nothing)"}
      </pre>
      {hasImages(event) && <Pictures event={event} />}
      <Rest event={event} />
    </>
  );
}

function Call({ event, result, delegation }: Row & { event: EventOf<"tool_call"> }): ReactNode {
  const { workerLink } = use(ReadingContext);
  const changes = useMemo(() => changesOf(event.input), [event.input]);
  const summary = (
    <>
      <b>{event.name}</b>
      <code>{harmless(subjectOf(event.input).slice(0, 300))}</code>
      {changes.length > 0 && !event.truncated && <Tally lines={changes} />}
      {result?.is_error && <CircleX className="failed" aria-hidden={false} aria-label="failed" />}
    </>
  );
  const isOpenAtFirst = (changes.length > 0 && changes.length <= LINES_SHOWN_UNASKED) || hasImages(result);
  return (
    <div className={event.parent_call_id ? "call step" : "call"}>
      <Fold key={String(isOpenAtFirst)} seq={event.seq} summary={summary} isOpenAtFirst={isOpenAtFirst}>
        {() => (
          <>
            {changes.length ? (
              <div className="diff">
                {changes.slice(0, MOST_LINES).map((line, index) => (
                  // biome-ignore lint/suspicious/noArrayIndexKey: a line is only its place
                  <DiffRow key={index} line={line} />
                ))}
                {changes.length > MOST_LINES && (
                  <p className="remark">and {counted(changes.length - MOST_LINES, "more line")}</p>
                )}
              </div>
            ) : (
              <Code {...codeOf(event.input)} code={harmless(codeOf(event.input).code)} />
            )}
            <Rest event={event} />
            {result && (!changes.length || result.is_error) && <Plain event={result} />}
          </>
        )}
      </Fold>
      {(delegation || startsSubagent(event.input)) && (
        <Link className="worker" href={workerLink(event.call_id)}>
          <Bot /> Open subagent <span>{delegation?.state}</span>
        </Link>
      )}
    </div>
  );
}

function Plan({ todos }: { todos: Todo[] }): ReactNode {
  return (
    <ul className="plan" aria-label="Plan">
      {todos.map(({ text, status }) => {
        const Icon = STEPS[status];
        return (
          <li key={text} className={status}>
            <Icon aria-hidden={false} aria-label={status.replace("_", " ")} /> {harmless(text)}
          </li>
        );
      })}
    </ul>
  );
}

function Answer({ event }: { event: EventOf<"assistant"> }): ReactNode {
  const { feed } = use(ReadingContext);
  useEffect(() => void (event.truncated && feed.complete(event).catch(() => {})), [feed, event]);
  return (
    <>
      <Markdown text={event.text} />
      <Rest event={event} />
    </>
  );
}

export const Message = memo(function Message({ event, result, delegation }: Row): ReactNode {
  const { workerLink } = use(ReadingContext);
  const aside = (label: string, own: Event & { text: string }): ReactNode => (
    <Fold seq={own.seq} summary={<i>{`${label} · ${harmless(own.text.slice(0, 200))}`}</i>}>
      {() => <Plain event={own} />}
    </Fold>
  );
  switch (event.type) {
    case "user":
      return (
        <div className="prompt">
          <p>{harmless(withFileNames(event.text))}</p>
          {hasImages(event) && <Pictures event={event} />}
          <Rest event={event} />
          {event.time && <time dateTime={event.time}>{moment(event.time)}</time>}
        </div>
      );
    case "assistant":
      return <Answer event={event} />;
    case "tool_call":
      return <Call event={event} result={result} delegation={delegation} />;
    case "tool_result":
      return <Plain event={event} />;
    case "todos":
      return <Plan todos={event.todos} />;
    case "reasoning":
      return aside("Thought", event);
    case "notice":
      return aside("Notice", event);
    case "compaction":
      return aside("Compacted", event);
    case "delegation":
      return (
        <Link className="worker" href={workerLink(event.call_id)}>
          <Bot /> {harmless(event.text)} <span>{event.state}</span>
        </Link>
      );
    case "error":
      return <p className="trouble">{harmless(event.text)}</p>;
    case "turn_end":
      return <p className="remark">{event.outcome === "failed" ? "The turn failed" : "Interrupted"}</p>;
    default:
      return null;
  }
});
