import { useEffect, useEffectEvent } from "react";
import { api, Refusal, token } from "./client";

const SILENCE_MS = 40_000;
const PROBE_MS = 2500;
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 4000;

export type Ends = {
  /** Where to connect, asked anew each time. Null ends the link. The signal says that this attempt is given up. */
  target: (signal: AbortSignal) => Promise<string | null> | string | null;
  onText: (text: string) => void;
  onBytes?: (bytes: Uint8Array) => void;
  onDown?: (error: unknown) => void;
};

/** A WebSocket that comes back by itself, and that finds out when it only seems to be open. */
export class Link {
  private readonly ends: Ends;
  private readonly closing = new AbortController();
  private attempt = new AbortController();
  private socket?: WebSocket;
  private timer?: number;
  private pause = FIRST_PAUSE_MS;

  constructor(ends: Ends) {
    this.ends = ends;
    for (const type of ["online", "focus", "visibilitychange"]) {
      addEventListener(type, () => this.probe(), { signal: this.closing.signal });
    }
    this.connect();
  }

  /** Nothing is kept for later: a key that is typed into a dead link must not arrive minutes after. */
  send(data: string | Uint8Array<ArrayBuffer>): void {
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(data);
  }

  restart(): void {
    this.hangUp();
    this.connect();
  }

  close(): void {
    this.closing.abort();
    this.hangUp();
  }

  private hangUp(): void {
    this.attempt.abort();
    clearTimeout(this.timer);
    if (this.socket) this.socket.onmessage = this.socket.onclose = null;
    this.socket?.close();
    this.socket = undefined;
  }

  private expectWithin(delay: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.fail(undefined), delay);
  }

  private probe(): void {
    if (document.hidden) return;
    // An attempt that began on another network may never end.
    if (this.socket?.readyState !== WebSocket.OPEN) this.restart();
    else {
      this.socket.send("");
      this.expectWithin(PROBE_MS);
    }
  }

  private async connect(): Promise<void> {
    this.attempt = new AbortController();
    const { signal } = this.attempt;
    try {
      const target = await this.ends.target(signal);
      if (signal.aborted) return;
      if (target === null) this.close();
      else this.open(target, signal);
    } catch (error) {
      if (!signal.aborted) this.fail(error);
    }
  }

  private open(target: string, signal: AbortSignal): void {
    const socket = new WebSocket(location.origin.replace("http", "ws") + target, ["cotter", `bearer.${token.get()}`]);
    let wasHeard = false;
    this.socket = socket;
    this.expectWithin(SILENCE_MS);
    socket.binaryType = "arraybuffer";
    socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
      wasHeard = true;
      this.pause = FIRST_PAUSE_MS;
      this.expectWithin(SILENCE_MS);
      if (typeof data !== "string") this.ends.onBytes?.(new Uint8Array(data));
      else if (data) this.ends.onText(data);
    };
    socket.onclose = async () => {
      // A page is not told why a socket was refused, so it asks in another way.
      const blocked = new Error("The connection does not open. A proxy must pass WebSockets on.");
      const explain = () =>
        api.GET("/v1/access", { signal }).then(() => (this.pause > 8 * FIRST_PAUSE_MS ? blocked : undefined));
      const error = wasHeard ? undefined : await explain().catch((error: unknown) => error);
      if (!signal.aborted) this.fail(error);
    };
  }

  private fail(error: unknown): void {
    this.hangUp();
    this.ends.onDown?.(error);
    this.timer = setTimeout(() => this.connect(), error instanceof Refusal ? LONGEST_PAUSE_MS : this.pause);
    this.pause = Math.min(this.pause * 2, LONGEST_PAUSE_MS);
  }
}

export function useStream<T>(target: string | null, onMessage: (message: T) => void): void {
  const hear = useEffectEvent(onMessage);
  useEffect(() => {
    const link = new Link({ target: () => target, onText: (text) => hear(JSON.parse(text)) });
    return () => link.close();
  }, [target]);
}
