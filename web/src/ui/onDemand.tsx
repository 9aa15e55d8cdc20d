import { type ComponentType, type ReactNode, useEffect } from "react";
import { Store, useStore } from "../state/store";
import { Failure, Loading } from "./parts";

type OnDemand<Props> = ((props: Props) => ReactNode) & { load: () => void };

/** As React's `lazy`, but without the 300 ms for which that keeps a fallback on the screen. */
export function onDemand<Props extends object>(
  fetch: () => Promise<{ default: ComponentType<Props> }>,
  meanwhile?: (props: Props) => ReactNode,
): OnDemand<Props> {
  const loaded = new Store<ComponentType<Props> | "failed" | null>(null);
  const load = (): void => {
    if (loaded.get() && loaded.get() !== "failed") return;
    fetch().then(
      (module) => loaded.set(module.default),
      () => loaded.set("failed"),
    );
  };
  // biome-ignore lint/correctness/noComponentHookFactories: it is only called at the top of a module
  function Demanded(props: Props): ReactNode {
    const View = useStore(loaded);
    useEffect(load, []);
    if (View && View !== "failed") return <View {...props} />;
    if (meanwhile) return meanwhile(props);
    // After an upgrade, the parts that an open page has not loaded yet are gone.
    return View ? (
      <Failure message="This part of the app could not be loaded." retry={() => location.reload()} />
    ) : (
      <Loading />
    );
  }
  return Object.assign(Demanded, { load });
}
