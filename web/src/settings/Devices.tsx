import { type ReactNode, useState } from "react";
import { api, body, token } from "../api/client";
import type { Grant, Invitation } from "../api/types";
import { access } from "../state/inbox";
import { useAction, useLoaded } from "../state/tasks";
import { dotted, moment } from "../ui/format";
import { Awaited, Dialog, Trouble } from "../ui/parts";

function Pairing({
  invitation: { qr, code, url },
  onClose,
}: {
  invitation: Invitation;
  onClose: () => void;
}): ReactNode {
  const squares = qr.flatMap((row, y) =>
    [...row].map((square, x) => (square === "#" ? `M${x + 3} ${y + 3}h1v1h-1z` : "")),
  );
  return (
    <Dialog title="Pair a device" onClose={onClose}>
      <svg
        className="qr"
        viewBox={`0 0 ${qr.length + 6} ${qr.length + 6}`}
        role="img"
        aria-label="The login link as a QR code"
      >
        <path d={squares.join("")} />
      </svg>
      <p>
        Scan it, or open {url} and enter <code>{code}</code>. It works once, within five minutes.
      </p>
      {url.startsWith("http:") && (
        <p className="byline">
          Only this machine can reach that address. For a phone, run <code>cotter web --proxy</code> or{" "}
          <code>--cert</code>.
        </p>
      )}
      <footer>
        <button type="button" onClick={onClose}>
          Done
        </button>
      </footer>
    </Dialog>
  );
}

function describe({ kind, session, read_only, used_at, expires_at }: Grant): string {
  const facts = [
    kind,
    session && "one session",
    read_only && "read only",
    used_at && `used ${moment(used_at)}`,
    expires_at && `until ${moment(expires_at)}`,
  ];
  return dotted(facts);
}

export function Devices(): ReactNode {
  const [invitation, setInvitation] = useState<Invitation>();
  const grants = useLoaded(String(invitation?.code), (signal) => body(api.GET("/v1/grants", { signal })));
  const [action, own] = [useAction(), access.get()?.grant?.id];
  const revoke = async (grant: string): Promise<void> => {
    await api.DELETE("/v1/grants/{grant}", { params: { path: { grant } } });
    if (grant === own) token.set(null);
    else grants.reload();
  };
  return (
    <section className="panel">
      <div className="spread">
        <h2>Who has access</h2>
        <button type="button" onClick={() => action.run(() => body(api.POST("/v1/invitations")).then(setInvitation))}>
          Pair a device
        </button>
      </div>
      <Awaited loaded={grants}>
        {(all) =>
          all.map((grant) => (
            <div key={grant.id} className="spread grant">
              <p>
                {grant.name || grant.id} {grant.id === own && <b className="count">this one</b>}
                <small>{describe(grant)}</small>
              </p>
              <button type="button" className="quiet" onClick={() => action.run(() => revoke(grant.id))}>
                {grant.id === own ? "Log out" : "Revoke"}
              </button>
            </div>
          ))
        }
      </Awaited>
      <Trouble>{action.error}</Trouble>
      {invitation && <Pairing invitation={invitation} onClose={() => setInvitation(undefined)} />}
    </section>
  );
}
