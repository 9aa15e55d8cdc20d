import { ChartColumn, Compass, History, Inbox, type LucideIcon, Settings, WifiOff } from "lucide-react";
import { Component, type ReactNode, useEffect } from "react";
import { Link, Route, Switch, useLocation } from "wouter";
import { messageOf } from "./api/client";
import { Overview } from "./inbox/Overview";
import { SessionList } from "./inbox/SessionList";
import { Overlays } from "./Overlays";
import { followOutboxes } from "./session/outbox";
import { Conversation, SessionView } from "./session/SessionView";
import { cards, followInbox, outage, sectionsOf } from "./state/inbox";
import { useStore } from "./state/store";
import { onDemand } from "./ui/onDemand";
import { Empty, Failure } from "./ui/parts";

const HistoryView = onDemand(() => import("./history/HistoryView"));
const PastView = onDemand(() => import("./history/PastView"));
const UsageView = onDemand(() => import("./usage/UsageView"));
const SettingsView = onDemand(() => import("./settings/SettingsView"));

const PLACES: [path: string, label: string, icon: LucideIcon][] = [
  ["/", "Inbox", Inbox],
  ["/history", "History", History],
  ["/usage", "Usage", ChartColumn],
  ["/settings", "Settings", Settings],
];

class Boundary extends Component<{ path: string; children: ReactNode }, { error?: string }> {
  state: { error?: string } = {};

  static getDerivedStateFromError(error: unknown): { error: string } {
    return { error: messageOf(error) };
  }

  componentDidUpdate({ path }: { path: string }): void {
    if (path !== this.props.path && this.state.error) this.setState({ error: undefined });
  }

  render(): ReactNode {
    return this.state.error ? (
      <Failure message={this.state.error} retry={() => location.reload()} />
    ) : (
      this.props.children
    );
  }
}

function Places({ path }: { path: string }): ReactNode {
  const waiting = sectionsOf(useStore(cards)).waiting.length;
  useEffect(() => {
    document.title = waiting ? `(${waiting}) cotter` : "cotter";
    navigator.setAppBadge?.(waiting).catch(() => {});
  }, [waiting]);
  return (
    <nav className="places" aria-label="Main">
      {PLACES.map(([href, label, Icon]) => (
        <Link key={href} href={href} aria-current={href === path ? "page" : undefined}>
          <Icon />
          {label}
          {href === "/" && waiting > 0 && <b className="count">{waiting}</b>}
        </Link>
      ))}
    </nav>
  );
}

function Outage(): ReactNode {
  const why = useStore(outage);
  return (
    <div className="outage" role="status">
      {why && (
        <p>
          <WifiOff /> Offline. {why} Trying again…
        </p>
      )}
    </div>
  );
}

export function App(): ReactNode {
  const [path] = useLocation();
  useEffect(followInbox, []);
  useEffect(followOutboxes, []);
  // It is what is opened next, but must not hold up the inbox.
  useEffect(() => void setTimeout(Conversation.load, 600), []);
  const depth = path === "/" ? "at-home" : /^\/[sc]\//.test(path) ? "at-depth" : "at-place";
  return (
    <div className={`app ${depth}`}>
      <Outage />
      <SessionList />
      <Places path={path} />
      <main>
        <Boundary path={path}>
          <Switch>
            <Route path="/" component={Overview} />
            <Route path="/s/:id/:tab?">{({ id, tab }) => <SessionView key={id} wanted={id} tab={tab} />}</Route>
            {/* The router leaves a colon encoded. */}
            <Route path="/c/:id">{({ id }) => <PastView key={id} id={id.replace(/%3A/i, ":")} />}</Route>
            <Route path="/history" component={HistoryView} />
            <Route path="/usage" component={UsageView} />
            <Route path="/settings" component={SettingsView} />
            <Empty icon={Compass} title="There is no such page">
              <Link href="/">Go to the inbox</Link>
            </Empty>
          </Switch>
        </Boundary>
      </main>
      <Overlays />
    </div>
  );
}
