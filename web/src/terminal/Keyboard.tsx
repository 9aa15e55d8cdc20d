import type { Terminal } from "@xterm/xterm";
import { CornerDownLeft } from "lucide-react";
import { type ReactNode, useState } from "react";
import { isEnter } from "../ui/keys";
import { IconButton } from "../ui/parts";

/** Some agents take an Enter that comes sooner after text for a part of it. */
const BEFORE_ENTER_MS = 150;

const KEYS: [label: string, name: string, bytes: string][] = [
  ["Esc", "Escape", "\x1b"],
  ["Tab", "Tab", "\t"],
  ["⇧Tab", "Shift Tab", "\x1b[Z"],
  ["^C", "Control C", "\x03"],
  ["←", "Left", "D"],
  ["↓", "Down", "B"],
  ["↑", "Up", "A"],
  ["→", "Right", "C"],
  ["⌫", "Backspace", "\x7f"],
];

/** The keys that a phone lacks, and a field in which its own keyboard can compose and paste. */
export function Keyboard({ terminal }: { terminal: Terminal }): ReactNode {
  const [text, setText] = useState("");
  const [holdsControl, setHoldsControl] = useState(false);
  const type = (): void => {
    if (text.includes("\n")) terminal.paste(text);
    else if (text) terminal.input(text);
    setText("");
  };
  const press = (bytes: string): void => {
    const arrow = `\x1b${holdsControl ? "[1;5" : terminal.modes.applicationCursorKeysMode ? "O" : "["}${bytes}`;
    type();
    setTimeout(() => terminal.input(/^[A-D]$/.test(bytes) ? arrow : bytes), text ? BEFORE_ENTER_MS : 0);
    setHoldsControl(false);
  };
  const change = (now: string): void => {
    const letter = now.slice(text.length).toUpperCase();
    if (holdsControl && /^[@-_ ]$/.test(letter)) press(String.fromCharCode(letter.charCodeAt(0) & 0x1f));
    else setText(now);
  };
  // So that the field keeps the focus, and the keyboard stays up.
  const keepFocus = (event: { preventDefault: () => void }): void => event.preventDefault();
  return (
    <div className="keyboard">
      <div className="keybar">
        <button
          type="button"
          aria-pressed={holdsControl}
          onMouseDown={keepFocus}
          onClick={() => setHoldsControl(!holdsControl)}
        >
          Ctrl
        </button>
        {KEYS.map(([label, name, bytes]) => (
          <button key={name} type="button" aria-label={name} onMouseDown={keepFocus} onClick={() => press(bytes)}>
            {label}
          </button>
        ))}
      </div>
      <textarea
        aria-label="Text for the terminal"
        placeholder="Type or paste"
        rows={1}
        enterKeyHint="send"
        autoCapitalize="off"
        autoCorrect="off"
        spellCheck={false}
        value={text}
        onChange={(event) => change(event.target.value)}
        onKeyDown={(event) => {
          if (!isEnter(event)) return;
          event.preventDefault();
          press("\r");
        }}
      />
      <button type="button" disabled={!text} onMouseDown={keepFocus} onClick={type}>
        Type
      </button>
      <IconButton
        icon={CornerDownLeft}
        label="Enter"
        className="primary"
        onMouseDown={keepFocus}
        onClick={() => press("\r")}
      />
    </div>
  );
}
