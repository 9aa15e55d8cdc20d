import { ArrowUp, Paperclip, Square, X, Zap } from "lucide-react";
import { type ReactNode, useRef } from "react";
import { api, body, ofSession } from "../api/client";
import type { Card } from "../api/types";
import { enqueue, outboxOf } from "../session/outbox";
import { hasTouch } from "../state/device";
import { hasEnded, isBusy } from "../state/inbox";
import { stored, useStore } from "../state/store";
import { useAction } from "../state/tasks";
import { isEnter } from "../ui/keys";
import { IconButton, Trouble } from "../ui/parts";
import { Prompts } from "./Prompts";

type Draft = { text: string; files: { name: string; path: string }[] };

const BLANK: Draft = { text: "", files: [] };
const COMMAND = /^\/[a-z][\w:-]*( .*)?$/i;
const LARGEST_FILE = 100 * 2 ** 20;

async function upload(session: string, file: File): Promise<string> {
  if (file.size > LARGEST_FILE) throw new Error(`${file.name} is over 100 MiB.`);
  const params = { path: { session }, query: { name: file.name } };
  const headers = { "content-type": "application/octet-stream" };
  return (
    await body(api.POST("/v1/sessions/{session}/uploads", { params, headers, body: "", bodySerializer: () => file }))
  ).path;
}

export function Composer({ card, onSend }: { card: Card; onSend: () => void }): ReactNode {
  const store = stored(`draft/${card.id}`, BLANK);
  const { text, files } = useStore(store);
  const [uploading, stopping, picker] = [useAction(), useAction(), useRef<HTMLInputElement>(null)];
  const change = (part: Partial<Draft>): void => store.set({ ...store.get(), ...part });
  const isCommand = COMMAND.test(text.trim()) && !files.length;
  const maySend = Boolean(text.trim() || files.length) && !uploading.isRunning && !hasEnded(card);
  const hasOutgoing = useStore(outboxOf(card.id)).length > 0;

  const send = (now: boolean): void => {
    if (!maySend) return;
    const attached = files.map(({ path }) => `Attached file: ${path}`);
    enqueue(card.id, {
      text: [text.trim(), attached.join("\n")].filter(Boolean).join("\n\n"),
      now,
      command: isCommand,
    });
    store.set(BLANK);
    uploading.clear();
    onSend();
  };
  const attach = (given: FileList | null, event?: { preventDefault: () => void }): void => {
    const chosen = [...(given ?? [])];
    if (!chosen.length) return;
    event?.preventDefault();
    uploading.run(async () => {
      for (const file of chosen) {
        const path = await upload(card.id, file);
        change({ files: [...store.get().files, { name: file.name, path }] });
      }
    });
  };
  const interrupt = (): Promise<void> =>
    stopping.run(() => api.POST("/v1/sessions/{session}/interrupt", ofSession(card.id)));

  // What was not sent before the end stays, so that it can be copied.
  if (hasEnded(card) && !text && !hasOutgoing) return null;
  return (
    <>
      <Prompts card={card} onEdit={(own) => change({ text: [own, store.get().text].filter(Boolean).join("\n\n") })} />
      <Trouble>{uploading.error ?? stopping.error}</Trouble>
      <div className="composer" hidden={hasEnded(card) && !text}>
        {(files.length > 0 || uploading.isRunning || isCommand) && (
          <ul className="chips" aria-label="With the prompt">
            {files.map((file) => (
              <li key={file.path}>
                {file.name}
                <IconButton
                  icon={X}
                  label={`Remove ${file.name}`}
                  onClick={() => change({ files: files.filter((own) => own !== file) })}
                />
              </li>
            ))}
            {uploading.isRunning && <li>Uploading…</li>}
            {isCommand && <li>Runs as a command</li>}
          </ul>
        )}
        <IconButton
          icon={Paperclip}
          label="Attach files"
          disabled={uploading.isRunning || hasEnded(card)}
          onClick={() => picker.current?.click()}
        />
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ target }) => {
            attach(target.files);
            target.value = "";
          }}
        />
        <textarea
          id="prompt"
          aria-label="Prompt"
          rows={Math.min(text.split("\n").length, 8)}
          placeholder={isBusy(card) || card.activity === "blocked" ? "Queue a prompt" : `Prompt ${card.agent ?? "it"}`}
          value={text}
          onChange={(event) => change({ text: event.target.value })}
          onPaste={(event) => event.clipboardData.getData("text") || attach(event.clipboardData.files, event)}
          onDrop={(event) => attach(event.dataTransfer.files, event)}
          onKeyDown={(event) => {
            const isNow = event.ctrlKey || event.metaKey;
            if (!isEnter(event) || (hasTouch && !isNow)) return;
            event.preventDefault();
            send(isNow);
          }}
        />
        {isBusy(card) && maySend && (
          <IconButton icon={Zap} label="Send into the running turn" onClick={() => send(true)} />
        )}
        {isBusy(card) && (
          <IconButton icon={Square} label="Interrupt" disabled={stopping.isRunning} onClick={interrupt} />
        )}
        <IconButton icon={ArrowUp} label="Send" className="primary" disabled={!maySend} onClick={() => send(false)} />
      </div>
    </>
  );
}
