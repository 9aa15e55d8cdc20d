import "@xterm/xterm/css/xterm.css";
import { Maximize2 } from "lucide-react";
import { type ReactNode, type TouchEvent, useEffect, useRef, useState } from "react";
import type { Card } from "../api/types";
import { hasTouch } from "../state/device";
import { isAwake, useRights } from "../state/inbox";
import { useStore } from "../state/store";
import "../styles/terminal.css";
import { Keyboard } from "./Keyboard";
import { Screen } from "./screen";

function Controls({ card, screen, mayType }: { card: Card; screen: Screen; mayType: boolean }): ReactNode {
  const standing = useStore(screen);
  const words = {
    connecting: "Connecting… Keys are not sent.",
    live: `${card.cols} × ${card.rows}${mayType ? "" : ", read only"}`,
    ended: "This is its last screen.",
  };
  return (
    <>
      <div className="toolbar">
        <p role="status">{words[standing]}</p>
        {mayType && standing === "live" && (
          <button type="button" className="quiet" onClick={() => screen.fit()}>
            <Maximize2 /> Fit to this window
          </button>
        )}
      </div>
      {hasTouch && mayType && standing !== "ended" && (
        <fieldset disabled={standing !== "live"}>
          <Keyboard terminal={screen.terminal} />
        </fieldset>
      )}
    </>
  );
}

export default function TerminalView({ card }: { card: Card }): ReactNode {
  const [frame, lastTouch, { mayDrive }] = [useRef<HTMLDivElement>(null), useRef(0), useRights()];
  const [screen, setScreen] = useState<Screen>();
  const mayType = mayDrive && isAwake(card);
  const program = isAwake(card) ? card.pid : null;
  // biome-ignore lint/correctness/useExhaustiveDependencies: a session that wakes has a new program to attach to
  useEffect(() => {
    if (!frame.current) return;
    const own = new Screen(frame.current, card.id, !mayType);
    if (!hasTouch && mayType) own.terminal.focus();
    setScreen(own);
    return () => own.close();
  }, [frame, card.id, mayType, program]);

  const follow = ({ touches, type }: TouchEvent): void => {
    const touch = touches[0];
    if (!touch || !screen || touches.length > 1) return;
    if (type === "touchstart") lastTouch.current = touch.clientY;
    const lines = Math.trunc((lastTouch.current - touch.clientY) / screen.rowHeight());
    lastTouch.current -= lines * screen.rowHeight();
    if (lines) screen.scrollBy(lines, touch);
  };
  return (
    <>
      <div ref={frame} className="screen" onTouchStart={follow} onTouchMove={follow} />
      {screen && <Controls card={card} screen={screen} mayType={mayType} />}
    </>
  );
}
