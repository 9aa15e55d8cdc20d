import { type KeyboardEvent, type ReactNode, useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { onHost, withQuery } from "../api/address";
import type { Card } from "../api/types";
import { cards, inOrder, sectionsOf } from "../state/inbox";
import { useStore } from "../state/store";
import { lastPart, titleOf } from "../ui/format";
import { isEnter } from "../ui/keys";
import { Dialog } from "../ui/parts";
import { Status } from "../ui/Status";

type Place = { href: string; label: string; hint?: string; card?: Card };

const MOST_SHOWN = 9;
const VIEWS: Place[] = ["History", "Usage", "Settings"].map((label) => ({ href: `/${label.toLowerCase()}`, label }));

function placesFor(typed: string, all: Card[]): Place[] {
  const ofCard = (card: Card): Place => ({
    href: `/s/${card.id}`,
    label: titleOf(card),
    hint: `${onHost(card, card.name)} · ${lastPart(card.project)}`,
    card,
  });
  const words = typed.toLowerCase().split(/\s+/);
  const matches = ({ label, hint, card }: Place): boolean =>
    words.every((word) => [label, hint, card?.agent].join(" ").toLowerCase().includes(word));
  const search = typed.trim()
    ? [{ href: withQuery("/history", { q: typed }), label: `Search history for “${typed}”` }]
    : [];
  return [...[...all.map(ofCard), ...VIEWS].filter(matches).slice(0, MOST_SHOWN), ...search];
}

export function Switcher({ onClose }: { onClose: () => void }): ReactNode {
  const sections = sectionsOf(useStore(cards));
  const [typed, setTyped] = useState("");
  const [moves, setMoves] = useState(0);
  const places = placesFor(typed, [...inOrder(sections), ...sections.ended]);
  const chosen = places.at(moves % places.length);
  const go = (place: Place): void => {
    onClose();
    navigate(place.href);
  };
  const press = (event: KeyboardEvent): void => {
    if (isEnter(event) && chosen) go(chosen);
    else if (event.key === "ArrowDown" || event.key === "ArrowUp") setMoves(moves + (event.key === "ArrowUp" ? -1 : 1));
    else return;
    event.preventDefault();
  };
  return (
    <Dialog title="Go to" onClose={onClose}>
      <input
        role="combobox"
        aria-label="Session or view"
        aria-expanded
        aria-controls="places"
        aria-activedescendant={chosen && `place-${places.indexOf(chosen)}`}
        placeholder="A session, a project or some words"
        autoCapitalize="off"
        value={typed}
        onKeyDown={press}
        onChange={(event) => {
          setTyped(event.target.value);
          setMoves(0);
        }}
      />
      <div id="places" className="options" role="listbox" aria-label="Matches">
        {places.map((place, index) => (
          <button
            key={place.href}
            id={`place-${index}`}
            type="button"
            role="option"
            tabIndex={-1}
            aria-selected={place === chosen}
            onClick={() => go(place)}
          >
            <b>{place.label}</b> <span>{place.hint}</span> {place.card && <Status card={place.card} />}
          </button>
        ))}
      </div>
    </Dialog>
  );
}
