// A control for each option, from its JSON schema. The server alone judges the values.

import { element } from "../dom.js";

export class Field {
  #input;
  #default;
  #showHint;

  /** The schema may have `hints`, for each of its choices. */
  constructor(formId, name, schema) {
    const id = `${formId}-${name}`;
    this.name = name;
    this.#default = schema.default;
    this.#input = Object.assign(controlFor(schema), { id, name });
    this.#input.setAttribute("aria-describedby", `${id}-error ${id}-hint`);
    this.error = element("p", { id: `${id}-error`, className: "error", role: "alert" });
    const hint = element("p", { id: `${id}-hint`, className: "hint" });
    this.#input.onchange = this.#showHint = () => {
      hint.textContent = `${schema.description} ${schema.hints?.get(this.#input.value) ?? ""}`;
    };
    this.element = element(
      "div",
      { className: "field" },
      element("label", { htmlFor: id }, name),
      this.#input,
      this.error,
      hint,
    );
  }

  /** As text. Undefined while it is at its default. */
  get value() {
    const input = this.#input;
    const text = input.type === "checkbox" ? String(input.checked) : input.value.trim();
    return text === "" || text === String(this.#default) ? undefined : text;
  }

  set value(value) {
    const input = this.#input;
    if (input.type === "checkbox") input.checked = String(value ?? this.#default) === "true";
    else input.value = value ?? (input.type === "text" ? "" : (this.#default ?? ""));
    if (input.selectedIndex < 0) input.value = this.#default ?? ""; // another method's model
    this.#showHint();
  }

  complain(message) {
    this.error.textContent = message;
    this.#input.ariaInvalid = String(Boolean(message));
    if (message) {
      this.element.closest("details").open = true;
      this.#input.focus();
      this.element.scrollIntoView({ block: "center" });
    }
  }
}

function controlFor(schema) {
  const { type, enum: choices } = schema.anyOf?.[0] ?? schema; // the other choice is null
  if (type === "boolean") return element("input", { type: "checkbox" });
  if (choices) {
    const unset = schema.default === null && new Option("detect", "");
    return element("select", {}, unset, ...choices.map((choice) => new Option(choice)));
  }
  // A number input would hand over what it cannot read as blank, and so as the default.
  return element("input", {
    type: "text",
    className: type === "array" ? "list" : "",
    placeholder: String(schema.default ?? ""),
    autocomplete: "off",
    spellcheck: false,
  });
}
