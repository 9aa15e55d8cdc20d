import { useEffect, useEffectEvent } from "react";

const MARK = "form";

/** Gives a form a place in the browser's history, so that going back closes it and stays on the page. */
export function useBackToClose(onClose: () => void): void {
  const close = useEffectEvent(onClose);
  useEffect(() => {
    const follow = (): void => close();
    history.pushState(MARK, "");
    addEventListener("popstate", follow);
    return () => {
      removeEventListener("popstate", follow);
      if (history.state === MARK) history.back();
    };
  }, []);
}
