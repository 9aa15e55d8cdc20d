import { toJsxRuntime } from "hast-util-to-jsx-runtime";
import { common, createLowlight } from "lowlight";
import { type ReactNode, useDeferredValue, useMemo } from "react";
import { Fragment, jsx, jsxs } from "react/jsx-runtime";

const lowlight = createLowlight(common);

/** It is first drawn plain, so that scrolling never waits for colours. */
export default function Highlighted({ code, language }: { code: string; language: string }): ReactNode {
  const ready = useDeferredValue(code, "");
  const coloured = useMemo(
    () =>
      ready &&
      lowlight.registered(language) &&
      toJsxRuntime(lowlight.highlight(language, ready), { Fragment, jsx, jsxs }),
    [ready, language],
  );
  return (ready === code && coloured) || code;
}
