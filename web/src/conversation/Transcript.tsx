import { ArrowDown, ArrowLeft, Bot, MessagesSquare } from "lucide-react";
import { type ReactNode, useEffect, useLayoutEffect, useMemo, useRef, useState } from "react";
import { VList, type VListHandle } from "virtua";
import { Link, useLocation } from "wouter";
import { conversationPath, withQuery } from "../api/address";
import { useStore } from "../state/store";
import "../styles/conversation.css";
import { Empty, Failure, IconButton, Loading } from "../ui/parts";
import { Feed, type Source } from "./feed";
import { Markdown } from "./Markdown";
import { Message, type Reading, ReadingContext } from "./Message";
import { isRecorded, type Row, rowsOf } from "./rows";

type Props = {
  source: Source;
  /** What the agent is writing, while it works. */
  reply?: string;
  /** The event that a search found. */
  marked?: number;
  /** Counts the prompts sent from here. Each returns it to the end. */
  sent?: number;
};

/** In pixels: how near an end more is loaded, and how near the bottom counts as there. */
const AHEAD = 2000;
const NEAR = 60;
/** A scroll this soon after a wheel, a finger or a key is taken for theirs. */
const GESTURE_MS = 300;
const LAST = "last";
/** In pixels, for rows that are not measured yet. The list's own guess is half of it, and so draws twice as many. */
const USUAL_ROW = 90;
/** So many last rows are drawn with the list itself, and stay while it finds its place. */
const TAIL = 10;

function useReading(source: Source, path: string): Reading {
  const [reading] = useState((): Reading => {
    const feed = new Feed(source);
    // A subagent's own subagents are found through its conversation.
    const base = (): string =>
      source.worker ? conversationPath(feed.owner(), feed.get().page?.conversation?.id ?? "") : path;
    return { feed, unfolded: new Map(), workerLink: (worker) => withQuery(base(), { worker }) };
  });
  useEffect(() => reading.feed.follow(), [reading]);
  return reading;
}

function Rows({
  reading,
  reply,
  marked,
  sent,
  opensAtEnd,
}: Omit<Props, "source"> & { reading: Reading; opensAtEnd: boolean }): ReactNode {
  const { feed } = reading;
  const { events, wasPrepended } = useStore(feed);
  const list = useRef<VListHandle>(null);
  const frame = useRef<HTMLDivElement>(null);
  const place = useRef({ isAtEnd: opensAtEnd, offset: 0, sizes: "", handledAt: 0, first: events[0] });
  const [isAway, setIsAway] = useState(false);
  const rows = useMemo((): (Row | typeof LAST)[] => [...rowsOf(events), LAST], [events]);
  const tail = rows.slice(-TAIL).map((_, back) => rows.length - 1 - back);
  const isShifting = wasPrepended && place.current.first !== events[0];

  const stayAtEnd = (): void =>
    void (place.current.isAtEnd && list.current?.scrollToIndex(rows.length - 1, { align: "end" }));
  const loadMore = (): void => {
    const { scrollOffset = 0, scrollSize = 0, viewportSize = 0 } = list.current ?? {};
    const isFull = viewportSize > 0 && scrollSize > viewportSize;
    if (viewportSize && scrollOffset < AHEAD && !(place.current.isAtEnd && isFull)) feed.loadEarlier();
    if (scrollSize - scrollOffset - viewportSize < AHEAD) feed.loadLater();
  };
  const goToEnd = (): void => {
    place.current.isAtEnd = true;
    setIsAway(false);
    stayAtEnd();
  };
  const noteGesture = (): void => {
    place.current.handledAt = Date.now();
  };
  const onScroll = (offset: number): void => {
    // The list's own measures lag behind a change of size.
    const { scrollHeight = 0, clientHeight = 0 } = frame.current?.firstElementChild ?? {};
    const [before, sizes] = [place.current, `${scrollHeight} ${clientHeight}`];
    const isNearEnd = scrollHeight - offset - clientHeight < NEAR && !feed.get().hasLater;
    // Only a person who scrolls up leaves the end. The offset also falls when a card closes or a row shrinks.
    const isByPerson = sizes === before.sizes || Date.now() - before.handledAt < GESTURE_MS;
    const hasLeft = offset < before.offset && isByPerson;
    place.current = { ...before, offset, sizes, isAtEnd: isNearEnd || (before.isAtEnd && !hasLeft) };
    setIsAway(!place.current.isAtEnd);
    loadMore();
  };
  // biome-ignore lint/correctness/useExhaustiveDependencies: it follows what is shown
  useLayoutEffect(() => {
    place.current.first = events[0];
    stayAtEnd();
    const timer = setTimeout(loadMore, 200);
    return () => clearTimeout(timer);
  }, [rows, reply]);
  // biome-ignore lint/correctness/useExhaustiveDependencies: once for each prompt
  useLayoutEffect(() => void (sent && goToEnd()), [sent]);

  return (
    <div
      ref={frame}
      className="transcript"
      onWheelCapture={noteGesture}
      onTouchMoveCapture={noteGesture}
      onKeyDownCapture={noteGesture}
    >
      <ReadingContext value={reading}>
        <VList
          ref={list}
          data={rows}
          shift={isShifting}
          bufferSize={300}
          itemSize={USUAL_ROW}
          keepMounted={opensAtEnd && !isAway ? tail : undefined}
          onScroll={onScroll}
          onResize={stayAtEnd}
          tabIndex={0}
          role="region"
          aria-label="Conversation"
        >
          {(row) =>
            row === LAST ? (
              <div key={LAST} className="column row last">
                {reply && !isRecorded(reply, events) && <Markdown text={reply} />}
                {reply !== undefined && <span className="pulse" role="status" aria-label="Working" />}
              </div>
            ) : (
              <div
                key={row.event.seq}
                className={`column row of-${row.event.type}${[row.event.seq, row.result?.seq].includes(marked ?? -1) ? " marked" : ""}`}
              >
                <Message {...row} />
              </div>
            )
          }
        </VList>
      </ReadingContext>
      {isAway && <IconButton icon={ArrowDown} label="To the end" className="to-end" onClick={goToEnd} />}
    </div>
  );
}

/** Give it a new key with each new source. */
export function Transcript({ source, ...shown }: Props): ReactNode {
  const [path] = useLocation();
  const reading = useReading(source, path);
  const { events, page, error } = useStore(reading.feed);
  const nothing = page ? (
    <Empty icon={MessagesSquare} title="Nothing has been said yet" />
  ) : error ? (
    <Failure message={error} />
  ) : (
    <Loading />
  );
  return (
    <>
      {source.worker && (
        <div className="toolbar">
          <Bot /> <p>A subagent</p>
          <Link href={path}>
            <ArrowLeft /> Back to its parent
          </Link>
        </div>
      )}
      {events.length ? (
        <Rows key={page?.conversation?.id} reading={reading} opensAtEnd={!source.at} {...shown} />
      ) : (
        nothing
      )}
    </>
  );
}
