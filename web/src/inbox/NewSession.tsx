import { type ReactNode, useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { api, body } from "../api/client";
import type { Card } from "../api/types";
import { enqueue } from "../session/outbox";
import { cards } from "../state/inbox";
import { stored } from "../state/store";
import { useAction, useLoaded } from "../state/tasks";
import { useBackToClose } from "../ui/back";
import { fromHome } from "../ui/format";
import { Awaited, Dialog, Trouble } from "../ui/parts";

const last = stored("last-start", { agent: "", folder: "" });

/** It is listed at once, so that its view does not say that there is none. */
export function showStarted(session: Omit<Card, "project" | "since">, replace = false): void {
  const all = cards.get();
  if (!all?.has(session.id))
    cards.set(new Map(all).set(session.id, { ...session, project: session.cwd, since: session.created_at }));
  navigate(`/s/${session.id}`, { replace });
}

function takeFocus(element: HTMLElement | null): void {
  element?.focus();
}

export function NewSession({ onClose }: { onClose: () => void }): ReactNode {
  const action = useAction();
  useBackToClose(onClose);
  const [host, setHost] = useState<string>();
  const hosts = useLoaded("hosts", (signal) => body(api.GET("/v1/hosts", { signal }))).value ?? [];
  const agents = useLoaded(`agents ${host}`, (signal) =>
    body(api.GET("/v1/agents", { params: { query: { host } }, signal })),
  );
  const past = useLoaded(`past ${host}`, (signal) =>
    body(api.GET("/v1/conversations", { params: { query: { limit: 200, host } }, signal })),
  );
  const known = [...[...(cards.get()?.values() ?? [])].reverse(), ...(past.value?.found ?? [])];
  const folders = [
    ...new Set(
      known.flatMap((own) => (own.cwd && (own.host ?? undefined) === host ? [host ? own.cwd : fromHome(own.cwd)] : [])),
    ),
  ];

  const start = async (form: FormData): Promise<void> => {
    const [agent = "", folder = "", name, worktree, prompt] = ["agent", "folder", "name", "worktree", "prompt"].map(
      (field) => String(form.get(field)).trim(),
    );
    const command = agents.value?.find((own) => own.name === agent)?.command ?? [];
    if (prompt && !command.length) throw new Error("A shell takes no prompt. Choose an agent, or leave it out.");
    const session = await body(
      api.POST("/v1/sessions", {
        params: { query: { host } },
        body: { command, cwd: folder, name: name || null, worktree: worktree || null },
      }),
    );
    last.set({ agent, folder: host ? last.get().folder : folder });
    // In the place that the form had in the browser's history.
    showStarted(session, true);
    if (prompt) enqueue(session.id, { text: prompt });
    onClose();
  };
  return (
    <Dialog title="New session" onClose={onClose} holdsWriting>
      {hosts.length > 0 && (
        <label>
          Machine
          <select onChange={({ target }) => setHost(target.value || undefined)}>
            <option value="">This one</option>
            {hosts.map(({ name, reachable }) => (
              <option key={name} value={name} disabled={!reachable}>
                {name}
              </option>
            ))}
          </select>
        </label>
      )}
      <Awaited loaded={agents}>
        {(all) => (
          <form
            onSubmit={(event) => {
              event.preventDefault();
              const form = new FormData(event.currentTarget);
              action.run(() => start(form));
            }}
          >
            <div className="pair">
              <label>
                Agent
                <select name="agent" defaultValue={last.get().agent} ref={takeFocus}>
                  {all.map(({ name }) => (
                    <option key={name}>{name}</option>
                  ))}
                  <option>shell</option>
                </select>
              </label>
              <label>
                Name
                <input name="name" placeholder="Optional" autoCapitalize="off" autoComplete="off" />
              </label>
            </div>
            <label>
              Folder
              <input
                name="folder"
                list="folders"
                key={host}
                defaultValue={(!host && last.get().folder) || folders[0] || "~"}
                autoCapitalize="off"
                spellCheck={false}
                required
              />
            </label>
            <datalist id="folders">
              {folders.map((folder) => (
                <option key={folder} value={folder} />
              ))}
            </datalist>
            <label>
              Worktree
              <input
                name="worktree"
                placeholder="Optional: the name of a git worktree"
                autoCapitalize="off"
                autoComplete="off"
                spellCheck={false}
              />
            </label>
            <label>
              First prompt
              <textarea name="prompt" rows={4} placeholder="Optional" />
            </label>
            <Trouble>{action.error}</Trouble>
            <footer>
              <button type="button" onClick={onClose}>
                Cancel
              </button>
              <button type="submit" className="primary" disabled={action.isRunning}>
                Start
              </button>
            </footer>
          </form>
        )}
      </Awaited>
    </Dialog>
  );
}
