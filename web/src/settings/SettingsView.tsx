import type { ReactNode } from "react";
import { api, body, token } from "../api/client";
import type { Access } from "../api/types";
import { hasTouch, startWorker, type Theme, theme } from "../state/device";
import { access, useRights } from "../state/inbox";
import { overlay } from "../state/overlay";
import { useStore } from "../state/store";
import { useAction } from "../state/tasks";
import "../styles/pages.css";
import { Choices, Trouble } from "../ui/parts";
import { Devices } from "./Devices";

const THEMES: [Theme, string][] = [
  ["auto", "System"],
  ["light", "Light"],
  ["dark", "Dark"],
];

async function togglePush({ is_subscribed, push_key }: Access): Promise<void> {
  if (!is_subscribed && (await Notification.requestPermission()) !== "granted") {
    throw new Error("This browser blocks notifications from cotter. Allow them in its settings for this site.");
  }
  const { pushManager } = await startWorker().catch(() => {
    throw new Error("Pushes need a service worker, which did not start. This device must trust cotter's certificate.");
  });
  // One that is left from another key would refuse the new one.
  await (await pushManager.getSubscription())?.unsubscribe();
  const made = is_subscribed
    ? null
    : (await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: push_key })).toJSON();
  const subscription = made && {
    endpoint: made.endpoint ?? "",
    keys: { p256dh: made.keys?.p256dh ?? "", auth: made.keys?.auth ?? "" },
  };
  access.set(await body(api.PUT("/v1/push", { body: subscription })));
}

function Notifications({ own }: { own: Access }): ReactNode {
  const [action, canPush] = [useAction(), "PushManager" in window];
  return (
    <section className="panel">
      <div className="spread">
        <h2>Notifications</h2>
        <button
          type="button"
          className={own.is_subscribed ? "" : "primary"}
          disabled={!canPush || action.isRunning}
          onClick={() => action.run(() => togglePush(own))}
        >
          {own.is_subscribed ? "Turn off" : "Turn on"}
        </button>
      </div>
      <p className="byline">
        {canPush
          ? `This device is ${own.is_subscribed ? "" : "not "}told when an agent needs you, finishes or fails.`
          : "This browser takes no pushes. On an iPhone, add cotter to the home screen, and log in there with a code."}
      </p>
      <Trouble>{action.error}</Trouble>
    </section>
  );
}

export default function SettingsView(): ReactNode {
  const [own, chosen, { isOwner }] = [useStore(access), useStore(theme), useRights()];
  return (
    <>
      <header className="bar">
        <h1>Settings</h1>
      </header>
      <div className="scroll">
        <div className="column stack">
          {own && isOwner && <Notifications own={own} />}
          <section className="panel spread">
            <h2>Theme</h2>
            <Choices label="Theme" options={THEMES} value={chosen} onChange={(next) => theme.set(next)} />
          </section>
          {isOwner && <Devices />}
          {own && !isOwner && (
            <section className="panel spread">
              <h2>You are here with a token</h2>
              <button type="button" onClick={() => token.set(null)}>
                Log out
              </button>
            </section>
          )}
          <p className="spread byline">
            <a href="/licenses.txt">Licences</a>
            {!hasTouch && (
              <button type="button" className="quiet" onClick={() => overlay.set("keys")}>
                Keyboard shortcuts <kbd>?</kbd>
              </button>
            )}
          </p>
        </div>
      </div>
    </>
  );
}
