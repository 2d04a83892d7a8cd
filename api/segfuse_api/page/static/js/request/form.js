// The form for one kind of job: its files, its method or criterion, and their options.

import { byId, element } from "../dom.js";
import { chosenOptions, variantFor } from "../server/catalogue.js";
import { DATA_SETS, isScene } from "../server/jobs.js";
import { bytes, titleOf } from "../words.js";
import { Field } from "./fields.js";
import { Files, FusionFiles } from "./files.js";

export class RequestForm {
  #files;
  #sent = new Map(); // the request of each job that this page made: the server gives no file back
  #recalled = null; // the id of the job whose files show
  #adding; // a large folder takes a while to read, and must not be left out of a request
  #lostFiles = null;
  #lastRead = null; // the file for which options such as `page` were given
  #fields = new Map();
  #schemas;
  #offer;
  #form;

  constructor(offer, onRequest) {
    this.#offer = offer;
    this.#form = byId(`${offer.kind}-form`);
    this.#form.onsubmit = async (event) => {
      event.preventDefault();
      await this.#adding;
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
    this.#files = new (this.#picker.multiple ? FusionFiles : Files)(this, this.#part(".files"));
    const variants = offer.variants.toSorted((a, b) => b.default - a.default);
    this.#part(".choices").append(...variants.map((variant) => this.#choice(variant)));
    this.#showFields({});
  }

  pick() {
    this.#picker.click();
  }

  focusPicker() {
    this.#part("[data-pick]").focus();
  }

  field(name) {
    return this.#fields.get(name);
  }

  get isOfDataSets() {
    return this.#variant.kind === DATA_SETS;
  }

  chooseDataSets(isWanted) {
    if (isWanted === this.isOfDataSets) return;
    const suits = (variant) => (isWanted ? variant.kind === DATA_SETS : variant.default);
    this.#choose(this.#offer.variants.find(suits), this.#values());
  }

  /** A photo is segmented at once. What is to be fused gathers. */
  take(files) {
    this.clearErrors();
    if (this.#picker.multiple) {
      this.#adding = this.#add(files, this.#adding);
      return;
    }
    if (files.length > 1) {
      return this.#say("files", "Give one photo at a time. The segfuse command takes folders.");
    }
    if (files.length) this.orderWith(files);
  }

  /** `photo` is that of label maps. */
  orderWith(files, photo) {
    this.chooseDataSets(false);
    const [last, [next]] = [this.#lastRead, files];
    if (last && (last.name !== next.name || last.size !== next.size)) {
      for (const name of this.#offer.reading) this.#fields.get(name).value = undefined;
    }
    [this.#lastRead, this.#recalled] = [next, null];
    const entries = files.map((file) => ({ file }));
    this.#files.restore({
      entries: photo ? [...entries, { file: photo, role: "photo" }] : entries,
    });
    this.#form.requestSubmit();
  }

  remember(job, request) {
    this.#sent.set(job.id, request);
    this.#recalled = null;
    if (request.entries === this.#files.entries) this.#files.isDraft = false;
  }

  requestOf(job) {
    return this.#sent.get(job.id) ?? {};
  }

  /** Show the files and options of a job, unless that would lose files that are not yet sent. */
  recall(job) {
    const variant = variantFor(job, this.#offer);
    if (this.#files.isDraft || !variant) return;
    const { entries } = this.#files; // to which photos may have been added
    if (this.#recalled && entries.length) this.#sent.set(this.#recalled, { entries });
    this.#recalled = job.id;
    this.clearErrors();
    this.#choose(variant, chosenOptions(job, this.#offer));
    this.#files.restore(this.requestOf(job));
    [this.#lastRead] = job.inputs;
    this.#lostFiles = `To run it with other options, choose ${titleOf(job)} again.`;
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

  async #add(files, earlier) {
    await earlier;
    this.#part("[data-pick]").ariaBusy = "true";
    await this.#files.add(files).catch((error) => this.#say("files", error.message));
    this.#part("[data-pick]").ariaBusy = "false";
  }

  /** A server that refuses a long upload hangs up, and a browser then hides its answer. */
  #faultOfFiles() {
    const { kind, maxBytes, maxSceneBytes } = this.#offer;
    const [most, setting, cure] = isScene(this.#request())
      ? [maxSceneBytes, "SEGFUSE_MAX_SCENE_BYTES", ""]
      : [maxBytes, "SEGFUSE_MAX_BYTES", kind === "fusion" ? "" : " The method scene takes more."];
    const size = this.#allFiles.reduce((sum, file) => sum + file.size, 0);
    if (size > most) {
      return `That is ${bytes(size)}, and this server takes ${bytes(most)} (${setting}).${cure}`;
    }
    if (this.#files.sent.files.length) return null;
    return this.#lostFiles ?? "Choose a file first, or take the example.";
  }

  get #allFiles() {
    const { files, photo } = this.#files.sent;
    return photo ? [...files, photo] : files;
  }

  get #picker() {
    return this.#part("[type=file]");
  }

  get #variant() {
    return this.#offer.variants.find(({ name }) => name === this.#form.elements.variant.value);
  }

  #part(selector) {
    return this.#form.querySelector(selector);
  }

  #request() {
    const [{ kind, fixed }, { sent, entries }] = [this.#variant, this.#files];
    return { kind, ...sent, entries, options: { ...fixed, ...this.#values() } };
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
      onchange: () => {
        this.#showFields(this.#values());
        this.#files.show();
      },
    });
    const words = available ? description : `Not available: ${reason}`;
    const parts = [radio, element("b", {}, name), element("small", {}, words)];
    return element("label", { title: words }, ...parts);
  }

  #choose(variant, values) {
    this.#form.elements.variant.value = variant.name;
    this.#showFields(values);
  }

  #showFields(values) {
    const { options } = this.#variant;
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
