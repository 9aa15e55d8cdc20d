import { Unicode11Addon } from "@xterm/addon-unicode11";
import { Terminal } from "@xterm/xterm";
import { withQuery } from "../api/address";
import { Link } from "../api/link";
import type { TerminalNews, TerminalOrder } from "../api/types";
import { hasTouch } from "../state/device";
import { Store } from "../state/store";

export type Standing = "connecting" | "live" | "ended";

/** In pixels. A terminal that would need smaller letters is panned. */
const SMALLEST_FONT = 9;
const USUAL_FONT = hasTouch ? 12 : 14;

const BYTES_PER_RECEIPT = 16 << 10;
const FULL_RESET = "\x1bc";

/** WebGL in software is slower than plain elements. */
function hasFastGraphics(): boolean {
  const context = document.createElement("canvas").getContext("webgl2", { failIfMajorPerformanceCaveat: true });
  const names = context?.getExtension("WEBGL_debug_renderer_info");
  const renderer = names && context?.getParameter(names.UNMASKED_RENDERER_WEBGL);
  context?.getExtension("WEBGL_lose_context")?.loseContext();
  return Boolean(context) && !/swiftshader|llvmpipe|software/i.test(renderer);
}

/** A session's terminal, at the session's own size. Its letters are scaled to the window. */
export class Screen extends Store<Standing> {
  readonly terminal: Terminal;
  private readonly frame: HTMLElement;
  private readonly link: Link;
  private readonly sizing = new ResizeObserver(() => this.scale());
  /** Of the next byte. Unknown in the middle of a picture. */
  private position?: number;
  private unreceipted = 0;
  private attachments = 0;
  private isClosed = false;

  constructor(frame: HTMLElement, session: string, isReadOnly: boolean) {
    super("connecting");
    this.frame = frame;
    this.terminal = new Terminal({
      allowProposedApi: true,
      disableStdin: isReadOnly,
      fontFamily: getComputedStyle(frame).fontFamily,
      scrollback: 10_000,
      theme: { background: "#121110", foreground: "#e8e4dc", cursor: "#fb923c", selectionBackground: "#5a5348" },
    });
    const { terminal } = this;
    terminal.loadAddon(new Unicode11Addon());
    terminal.unicode.activeVersion = "11";
    terminal.open(frame);
    if (hasFastGraphics()) this.drawByGraphics().catch(() => {});
    // A phone's keyboard rewrites words that have been sent already, so it types into a field of its own.
    if (hasTouch) terminal.textarea?.setAttribute("inputmode", "none");
    terminal.onData((text) => this.link.send(new TextEncoder().encode(text)));
    terminal.onBinary((text) => this.link.send(Uint8Array.from(text, (byte) => byte.charCodeAt(0))));
    terminal.attachCustomKeyEventHandler((event) => this.takes(event));
    this.sizing.observe(frame);
    this.link = new Link({
      target: () => withQuery(`/v1/sessions/${session}/terminal`, { from: this.position }),
      onText: (text) => this.hear(JSON.parse(text)),
      onBytes: (bytes) => this.draw(bytes),
      onDown: () => this.set("connecting"),
    });
  }

  close(): void {
    this.isClosed = true;
    this.link.close();
    this.sizing.disconnect();
    this.terminal.dispose();
  }

  /** Gives the session the size of this window. */
  fit(): void {
    this.terminal.options.fontSize = USUAL_FONT;
    const { across, down } = this.room();
    const [cols, rows] = [
      Math.max(20, Math.floor(this.terminal.cols * across)),
      Math.max(5, Math.floor(this.terminal.rows * down)),
    ];
    this.terminal.resize(cols, rows);
    this.order({ type: "fit", cols, rows });
  }

  /** As a wheel would: through history, or in a program that takes the mouse. */
  scrollBy(lines: number, at: { clientX: number; clientY: number }): void {
    const { buffer, modes } = this.terminal;
    // First the part of the screen that the frame cuts off.
    const before = this.frame.scrollTop;
    this.frame.scrollBy(0, lines * this.rowHeight());
    if (this.frame.scrollTop !== before) return;
    if (buffer.active.type === "normal" && modes.mouseTrackingMode === "none") this.terminal.scrollLines(lines);
    else {
      const turn = {
        clientX: at.clientX,
        clientY: at.clientY,
        deltaY: lines,
        deltaMode: WheelEvent.DOM_DELTA_LINE,
        bubbles: true,
      };
      this.grid()?.dispatchEvent(new WheelEvent("wheel", turn));
    }
  }

  rowHeight(): number {
    return (this.grid()?.offsetHeight ?? 0) / this.terminal.rows;
  }

  private async drawByGraphics(): Promise<void> {
    const addon = new (await import("@xterm/addon-webgl")).WebglAddon();
    addon.onContextLoss(() => addon.dispose());
    if (!this.isClosed) this.terminal.loadAddon(addon);
  }

  private takes(event: KeyboardEvent): boolean {
    if (event.ctrlKey && event.key === "\\") {
      this.terminal.blur();
      return false;
    }
    const isCopy = event.ctrlKey && event.key.toLowerCase() === "c" && this.terminal.hasSelection();
    return !isCopy;
  }

  private grid(): HTMLElement | null {
    return this.frame.querySelector(".xterm-screen");
  }

  /** How many times the grid fits into the frame, less the scroll bar. */
  private room(): { across: number; down: number } {
    const { offsetWidth = 1, offsetHeight = 1 } = this.grid() ?? {};
    return { across: (this.frame.clientWidth - 24) / offsetWidth, down: (this.frame.clientHeight - 12) / offsetHeight };
  }

  private scale(): void {
    const { options } = this.terminal;
    const { across, down } = this.room();
    const size = Math.floor((options.fontSize ?? USUAL_FONT) * Math.min(across, down) * 2) / 2;
    if (size > 0) options.fontSize = Math.max(SMALLEST_FONT, Math.min(USUAL_FONT, size));
  }

  private order(order: TerminalOrder): void {
    this.link.send(JSON.stringify(order));
  }

  private hear(news: TerminalNews): void {
    if (news.type === "attached") this.attach(news);
    else if (news.type === "repaint") this.position = undefined;
    else if (news.type === "position") this.position = news.position;
    else {
      this.link.close();
      this.set("ended");
    }
  }

  private attach({ cols, rows, resumes }: Extract<TerminalNews, { type: "attached" }>): void {
    this.attachments += 1;
    this.unreceipted = 0;
    if (resumes && (cols !== this.terminal.cols || rows !== this.terminal.rows)) {
      this.position = undefined;
      this.link.restart();
      return;
    }
    // In its turn, after what is still to be drawn.
    if (!resumes) {
      this.position = undefined;
      this.terminal.write(FULL_RESET, () => {
        this.terminal.resize(cols, rows);
        this.scale();
      });
    }
    this.set("live");
  }

  private draw(bytes: Uint8Array): void {
    const attachment = this.attachments;
    if (this.position !== undefined) this.position += bytes.length;
    this.terminal.write(bytes, () => {
      if (attachment !== this.attachments) return;
      this.unreceipted += bytes.length;
      if (this.unreceipted < BYTES_PER_RECEIPT) return;
      this.order({ type: "drawn", bytes: this.unreceipted });
      this.unreceipted = 0;
    });
  }
}
