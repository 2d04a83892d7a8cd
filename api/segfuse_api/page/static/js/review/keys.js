// The review's keys. They work wherever the focus is, unless it is where one types.

import { byId, isTyping } from "../dom.js";

/** `act` runs a step of the review. */
export function listenForKeys(review, act, signal) {
  function stepFor({ key, code, shiftKey, ctrlKey, metaKey, altKey }) {
    const letter = key.toLowerCase();
    if (ctrlKey || metaKey) return letter === "z" && !shiftKey && (() => review.undo());
    if (altKey) return undefined;
    const rater = (code.match(/^Digit(\d)$/)?.[1] ?? key) - 1; // whatever Shift makes of the key
    if (rater >= 0 && rater < review.source.raters.length) {
      return () => (shiftKey ? review.show([rater], !review.shown.has(rater)) : review.take(rater));
    }
    const move = (by) => () => (shiftKey ? review.open(review.rank + by) : review.step(by));
    const turn = (by) => review.item.depth && (() => review.turn(by));
    return {
      n: move(1),
      p: move(-1),
      c: () => (shiftKey ? review.show([null], !review.shown.has(null)) : review.take(null)),
      escape: () => review.choose(),
      pagedown: turn(1),
      pageup: turn(-1),
    }[letter];
  }

  const onKey = (event) => {
    const step = !isTyping(event) && byId("review-bar").checkVisibility() && stepFor(event);
    if (!step) return;
    event.preventDefault();
    act(step);
  };
  document.addEventListener("keydown", onKey, { signal });
}
