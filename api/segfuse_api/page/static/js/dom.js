// Building elements. Strings only ever become text nodes.

export const byId = (id) => document.getElementById(id);

/** A new element, with these properties and children. Children that are false are left out. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

/** Fill a container with radio buttons, from pairs of value and label. */
export function fillSwitch(container, choices, chosen, onChoose) {
  const radio = (value) =>
    element("input", {
      type: "radio",
      name: container.id,
      value,
      checked: value === chosen,
      onchange: () => onChoose(value),
    });
  container.replaceChildren(
    ...choices.map(([value, label]) => element("label", {}, radio(value), label)),
  );
}

/** A bar that is filled to a share from 0 to 1. Its figure stands beside it, as text. */
export function bar(share) {
  const made = element("span", { className: "bar" });
  made.style.setProperty("--share", share);
  return made;
}

export const isTyping = ({ target }) =>
  target.matches("select, [type=text], [type=number], [type=password]");

/** A rejection handler that puts the error's words into an element. */
export const reportIn = (place) => (error) => {
  if (error.name !== "AbortError") place.textContent = error.message;
};
