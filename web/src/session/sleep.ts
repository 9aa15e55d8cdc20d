import { api, ofSession } from "../api/client";
import { cards } from "../state/inbox";

/** A terminal that is still attached after this long is somebody else's. */
const DETACHING_MS = 2000;

function detached(session: string): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      stop();
      resolve();
    };
    const check = (): void => void (cards.get()?.get(session)?.viewers || end());
    const stop = cards.subscribe(check);
    setTimeout(end, DETACHING_MS);
    check();
  });
}

/** A session with a terminal attached stays awake, so the page must close its own meanwhile. */
export async function putToSleep(session: string): Promise<void> {
  await detached(session);
  await api.POST("/v1/sessions/{session}/sleep", ofSession(session));
}
