import { type ReactNode, useEffect, useEffectEvent, useState } from "react";
import { App } from "./App";
import { api, body, token } from "./api/client";
import { deviceName } from "./state/device";
import { useStore } from "./state/store";
import { useAction } from "./state/tasks";
import { Loading, Trouble } from "./ui/parts";

const IN_LINK = "#login=";

/** Takes a code, a link that holds one, or a token. */
async function logIn(typed: string): Promise<void> {
  const code = typed.split(IN_LINK).pop()?.trim() ?? "";
  if (/^cotter_\w+$/.test(code)) {
    await api.GET("/v1/access", { headers: { authorization: `Bearer ${code}` } });
    return token.set(code);
  }
  const granted = await body(api.POST("/v1/login", { body: { code, name: deviceName() } }));
  const earlier = token.get() && (await body(api.GET("/v1/access")).catch(() => null))?.grant;
  token.set(granted.token);
  if (earlier && earlier.kind === "device")
    await api.DELETE("/v1/grants/{grant}", { params: { path: { grant: earlier.id } } });
}

/** Shows the app to a browser that has logged in, and otherwise asks for a code. */
export function Gate(): ReactNode {
  const [own, action] = [useStore(token), useAction()];
  const [typed, setTyped] = useState("");
  const takeLink = useEffectEvent(() => {
    const link = location.hash;
    if (!link.startsWith(IN_LINK)) return;
    history.replaceState(null, "", location.pathname + location.search);
    action.run(() => logIn(link));
  });
  useEffect(() => {
    const follow = (): void => takeLink();
    follow();
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);

  if (location.hash.startsWith(IN_LINK) || (action.isRunning && !typed)) return <Loading>Logging in…</Loading>;
  if (own) return <App key={own} />;
  return (
    <main className="gate">
      <form
        onSubmit={(event) => {
          event.preventDefault();
          action.run(() => logIn(typed).then(() => setTyped("")));
        }}
      >
        <img src="/icon.svg" alt="" />
        <h1>Log in to cotter</h1>
        <p>
          On the machine that runs your agents, run <code>cotter web</code> or <code>cotter pair</code>. Open its link,
          or enter its code here.
        </p>
        <label>
          Code or token
          <input
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
            placeholder="XXXX-XXXX-XXXX"
            autoComplete="off"
            autoCapitalize="off"
            spellCheck={false}
            required
          />
        </label>
        <Trouble>{action.error}</Trouble>
        <button type="submit" className="primary" disabled={action.isRunning}>
          Log in
        </button>
      </form>
    </main>
  );
}
