// The form for one kind of job: its files, its method or criterion, and their options.

import { byId, element } from "../dom.js";
import { chosenOptions } from "../server/catalogue.js";
import { bytes, titleOf } from "../words.js";
import { ExampleFile } from "./examples.js";
import { Field } from "./fields.js";

export class RequestForm {
  #files = [];
  #photo = null; // of a fusion: the picture that was labelled
  #sent = new Map(); // the request of each job that this page made: the server gives no file back
  #lostFiles = null;
  #lastRead = null; // the file for which options such as `page` were given
  #fields = new Map();
  #schemas;
  #offer;
  #form;

  constructor(offer, onRequest) {
    this.#offer = offer;
    this.#form = byId(`${offer.kind}-form`);
    this.#form.onsubmit = (event) => {
      event.preventDefault();
      this.clearErrors();
      const fault = this.#faultOfFiles();
      if (fault) this.#say("files", fault);
      else onRequest(this.#request());
    };
    this.#form.oninput = ({ target }) => {
      this.#fields.get(target.name)?.complain("");
      this.#part("[data-error=request]").textContent = "";
    };
    this.#picker.onchange = () => {
      this.take([...this.#picker.files]);
      this.#picker.value = "";
    };
    if (this.#picker.multiple) this.#listenForExtras();
    const variants = offer.variants.toSorted((a, b) => b.default - a.default);
    this.#part(".choices").append(...variants.map((variant) => this.#choice(variant)));
    this.#showFields({});
  }

  pick() {
    this.#picker.click();
  }

  /** A photo is segmented at once. Maps gather, since more may follow, but not with the example. */
  take(files) {
    this.clearErrors();
    if (this.#picker.multiple) {
      const own = this.#files.filter((file) => !(file instanceof ExampleFile));
      return this.#setFiles([...own, ...files], this.#photo);
    }
    if (files.length > 1) {
      return this.#say("files", "Give one photo at a time. The segfuse command takes folders.");
    }
    if (files.length) this.orderWith(files);
  }

  orderWith(files) {
    const [last, [next]] = [this.#lastRead, files];
    if (last && (last.name !== next.name || last.size !== next.size)) {
      for (const name of this.#offer.reading) this.#fields.get(name).value = undefined;
    }
    this.#lastRead = next;
    this.#setFiles(files);
    this.#form.requestSubmit();
  }

  remember(job, request) {
    this.#sent.set(job.id, request);
  }

  requestOf(job) {
    return this.#sent.get(job.id) ?? { files: [] };
  }

  /** Show the files and options of a job. */
  recall(job) {
    this.clearErrors();
    const { files, photo } = this.requestOf(job);
    this.#setFiles(files, photo);
    [this.#lastRead] = job.inputs;
    this.#lostFiles = `To run it with other options, choose ${titleOf(job)} again.`;
    this.#variant.value = job.options[this.#offer.chooser];
    this.#showFields(chosenOptions(job, this.#offer));
  }

  /** Put each part of a refusal beside its cause. */
  complain({ message, status }) {
    const faults = message.split(/; (?=\w+=)/).map((text) => [text.match(/^(\w+)='/)?.[1], text]);
    if (faults.every(([name]) => this.#fields.has(name))) {
      for (const [name, text] of faults.reverse()) this.#fields.get(name).complain(text);
    } else {
      const named = [...this.#fields].filter(
        ([name, field]) => field.value && new RegExp(`\\b${name}\\b`).test(message),
      );
      const wanted = this.#fields.get(message.match(/\bthe option (\w+)/)?.[1]);
      const isOfFiles = status === 413 || this.#allFiles.some(({ name }) => message.includes(name));
      if (wanted) wanted.complain(message);
      else if (isOfFiles) this.#say("files", message);
      else if (named.length) named[0][1].complain(message);
      else this.#say("request", message);
    }
  }

  /** A server that refuses a long upload hangs up, and a browser then hides its answer. */
  #faultOfFiles() {
    const { maxBytes } = this.#offer;
    const size = this.#allFiles.reduce((sum, file) => sum + file.size, 0);
    if (size > maxBytes) {
      return `That is ${bytes(size)}, and this server takes ${bytes(maxBytes)} (SEGFUSE_MAX_BYTES).`;
    }
    if (this.#files.length) return null;
    return this.#lostFiles ?? "Choose a file first, or take the example.";
  }

  #listenForExtras() {
    const picker = byId("fusion-photo");
    picker.onchange = () => {
      this.clearErrors();
      this.#setFiles(this.#files, picker.files[0]);
      picker.value = "";
    };
    byId("add-photo").onclick = () => picker.click();
    byId("clear-maps").onclick = () => {
      this.clearErrors();
      this.#setFiles([]);
      this.#fields.get("weights").value = undefined;
      this.#part("[data-pick]").focus();
    };
  }

  get #allFiles() {
    return this.#photo ? [...this.#files, this.#photo] : this.#files;
  }

  get #picker() {
    return this.#part("[type=file]");
  }

  get #variant() {
    return this.#form.elements.variant;
  }

  #part(selector) {
    return this.#form.querySelector(selector);
  }

  #request() {
    const { kind, chooser } = this.#offer;
    const options = { [chooser]: this.#variant.value, ...this.#values() };
    return { kind, files: this.#files, photo: this.#photo, options };
  }

  #values() {
    const values = [...this.#fields].map(([name, field]) => [name, field.value]);
    return Object.fromEntries(values.filter(([, value]) => value !== undefined));
  }

  #choice({ name, description, default: checked, available = true, reason }) {
    const radio = element("input", {
      type: "radio",
      name: "variant",
      value: name,
      checked,
      disabled: !available,
      onchange: () => this.#showFields(this.#values()),
    });
    const words = available ? description : `Not available: ${reason}`;
    const parts = [radio, element("b", {}, name), element("small", {}, words)];
    return element("label", { title: words }, ...parts);
  }

  #showFields(values) {
    const { options } = this.#offer.variants.find(({ name }) => name === this.#variant.value);
    if (options !== this.#schemas) {
      const fields = Object.keys(options).map(
        (name) => new Field(this.#form.id, name, options[name]),
      );
      this.#schemas = options;
      this.#fields = new Map(fields.map((field) => [field.name, field]));
      this.#part(".fields").replaceChildren(...fields.map((field) => field.element));
    }
    for (const [name, field] of this.#fields) field.value = values[name];
    if (Object.keys(this.#values()).length) this.#part("details").open = true;
  }

  #setFiles(files, photo = null) {
    this.#files = files;
    this.#photo = photo;
    this.#lostFiles = null;
    const row = (file, index) => {
      const remove = () => {
        this.clearErrors();
        this.#dropWeight(index);
        this.#setFiles(files.toSpliced(index, 1), file === photo ? null : photo);
        this.#part("[data-pick]").focus();
      };
      return element(
        "li",
        {},
        element("span", { className: "name", title: file.name }, file.name),
        element("small", {}, file === photo ? "the photo" : bytes(file.size)),
        element(
          "button",
          { type: "button", ariaLabel: `Remove ${file.name}`, onclick: remove },
          "×",
        ),
      );
    };
    this.#part(".files").replaceChildren(...this.#allFiles.map(row));
  }

  /** The other weights stay with their files. */
  #dropWeight(index) {
    const field = this.#fields.get("weights");
    const weights = field?.value?.split(",");
    if (weights?.length === this.#files.length) field.value = weights.toSpliced(index, 1).join(",");
  }

  #say(place, message) {
    const error = this.#part(`[data-error=${place}]`);
    error.textContent = message;
    error.scrollIntoView({ block: "nearest" });
  }

  clearErrors() {
    for (const error of this.#form.querySelectorAll("[data-error]")) error.textContent = "";
    for (const field of this.#fields.values()) field.complain("");
  }
}
