import { CircleAlert, type LucideIcon } from "lucide-react";
import { type ComponentProps, type ReactNode, useEffect, useId, useRef } from "react";
import type { Loaded } from "../state/tasks";

type IconButtonProps = { icon: LucideIcon; label: string } & ComponentProps<"button">;

export function IconButton({ icon: Icon, label, className = "", ...rest }: IconButtonProps): ReactNode {
  return (
    <button type="button" className={`icon ${className}`} aria-label={label} title={label} {...rest}>
      <Icon />
    </button>
  );
}

export function Empty(props: { icon: LucideIcon; title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <props.icon />
      <h2>{props.title}</h2>
      {props.children}
    </div>
  );
}

export function Loading({ children }: { children?: ReactNode }): ReactNode {
  return (
    <div className="empty loading" role="status">
      <span className="spinner" />
      {children ?? "Loading…"}
    </div>
  );
}

export function Trouble({ children }: { children: ReactNode }): ReactNode {
  return children ? (
    <p className="trouble" role="alert">
      {children}
    </p>
  ) : null;
}

export function Failure({ message, retry }: { message: string; retry?: () => void }): ReactNode {
  return (
    <Empty icon={CircleAlert} title="That did not work">
      <p role="alert">{message}</p>
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </Empty>
  );
}

type AwaitedProps<T> = { loaded: Loaded<T>; meanwhile?: ReactNode; children: (value: T) => ReactNode };

export function Awaited<T>({ loaded, meanwhile, children }: AwaitedProps<T>): ReactNode {
  const error = !loaded.isLoading && loaded.error;
  if (loaded.value === undefined)
    return error ? <Failure message={error} retry={loaded.reload} /> : <Loading>{meanwhile}</Loading>;
  return (
    <>
      {error && (
        <Trouble>
          {error}{" "}
          <button type="button" className="quiet" onClick={loaded.reload}>
            Try again
          </button>
        </Trouble>
      )}
      {children(loaded.value)}
    </>
  );
}

type DialogProps = {
  title: string;
  onClose: () => void;
  /** Then a tap beside it, as to put a phone's keyboard away, does not close it. */
  holdsWriting?: boolean;
  children: ReactNode;
};

export function Dialog(props: DialogProps): ReactNode {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()];
  useEffect(() => dialog.current?.showModal(), [dialog]);
  return (
    <dialog
      ref={dialog}
      aria-labelledby={id}
      onClose={props.onClose}
      closedby={props.holdsWriting ? "closerequest" : "any"}
    >
      <h2 id={id}>{props.title}</h2>
      {props.children}
    </dialog>
  );
}

export function Menu({ icon, label, children }: IconButtonProps): ReactNode {
  const [menu, id] = [useRef<HTMLDivElement>(null), useId()];
  useEffect(() => {
    const element = menu.current;
    const hide = (): void => element?.hidePopover();
    element?.addEventListener("click", hide);
    return () => element?.removeEventListener("click", hide);
  }, [menu]);
  return (
    <>
      <IconButton icon={icon} label={label} popoverTarget={id} />
      <div ref={menu} id={id} className="menu" popover="auto">
        {children}
      </div>
    </>
  );
}

type ChoicesProps<T> = { label: string; options: [T, string][]; value: T; onChange: (value: T) => void };

export function Choices<T extends string>({ label, options, value, onChange }: ChoicesProps<T>): ReactNode {
  return (
    <fieldset className="choices" aria-label={label}>
      {options.map(([option, text]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {text}
        </button>
      ))}
    </fieldset>
  );
}
