// The files of a form: the one photo to segment, or all that is to be fused.

import { byId, element } from "../dom.js";
import { shortNames, unlike } from "../names.js";
import { offerPhotos } from "../review/photos.js";
import { bytes, counted } from "../words.js";
import { ExampleFile } from "./examples.js";
import { areDataSets, roleOf, withFoldersZipped } from "./exports.js";
import { withPath } from "./intake.js";

const ROWS = 500; // more than any server fuses by default
const LONGEST_NAME = 24; // characters that fit in a row

export class Files {
  /** Each `{ file, role }`. */
  entries = [];
  /** Whether they have changed since they were last sent. */
  isDraft = false;

  constructor(form, list) {
    this.form = form;
    this.list = list;
  }

  /** Those that are sent, as `files` and perhaps a `photo`. */
  get sent() {
    return { files: this.entries.map(({ file }) => file) };
  }

  /** As those of a request that was sent. */
  restore({ entries = [] }) {
    this.entries = entries;
    this.isDraft = false;
    this.show();
  }

  /** A row for each file, and then the `rest`. */
  show(...rest) {
    const { files } = this.sent;
    const names = shortNames(
      files.slice(0, ROWS).map(({ name }) => name),
      LONGEST_NAME,
    );
    const rows = names.map((name, index) => {
      const file = files[index];
      const note = file.isFolder ? "folder" : bytes(file.size);
      return this.row(name, file.name, note, () => this.remove((each) => each.file === file));
    });
    this.list.replaceChildren(...rows, ...rest.filter(Boolean));
  }

  remove(isUnwanted) {
    this.entries = this.entries.filter((entry) => !isUnwanted(entry));
    this.show();
  }

  row(name, title, note, remove) {
    const onclick = () => {
      this.form.clearErrors();
      remove();
      this.form.focusPicker();
    };
    return element(
      "li",
      {},
      element("span", { className: "name", title }, name),
      element("small", {}, note),
      element("button", { type: "button", ariaLabel: `Remove ${title}`, onclick }, "×"),
    );
  }
}

/** A role is one of `roleOf`, or photo. Beside exports, all pictures are photos. */
export class FusionFiles extends Files {
  #weights = new Map(); // by name, also of files that were removed

  constructor(form, list) {
    super(form, list);
    const listen = (button, picker, onFiles) => {
      byId(button).onclick = () => byId(picker).click();
      byId(picker).onchange = ({ target }) => {
        form.clearErrors();
        onFiles([...target.files].map((file) => withPath(file)));
        target.value = "";
      };
    };
    listen("add-folder", "fusion-folder", (files) => form.take(files));
    listen("add-photo", "fusion-photo", (files) => this.#addPhotos(files));
    byId("clear-maps").onclick = () => {
      form.clearErrors();
      form.field("weights").value = undefined;
      this.#weights.clear();
      this.#change([]);
      form.focusPicker();
    };
  }

  get sent() {
    const files = this.entries.filter((each) => !this.#isPhoto(each)).map(({ file }) => file);
    return { files, photo: this.form.isOfDataSets ? undefined : this.#photos.at(-1) };
  }

  /** They gather, since more may follow, but not with the example. */
  async add(chosen) {
    const { files, photos } = await withFoldersZipped(chosen);
    const roles = await Promise.all(files.map(roleOf));
    const entries = this.entries.filter(({ file }) => !(file instanceof ExampleFile));
    const taken = new Set(entries.map(({ file }) => file.name));
    files.forEach((file, index) => {
      const name = unlike(taken, file.name);
      const named = Object.assign(new File([file], name, file), { isFolder: file.isFolder });
      entries.push({ file: named, role: roles[index] });
      taken.add(name);
    });
    this.#change([...entries, ...photos.map((file) => ({ file, role: "photo" }))]);
  }

  remove(isUnwanted) {
    this.#change(this.entries.filter((entry) => !isUnwanted(entry)));
  }

  show() {
    const [photos, { photo }] = [this.#photos, this.sent];
    const remove = () => this.remove((entry) => this.#isPhoto(entry));
    const name = photo?.name ?? counted(photos.length, "photo");
    super.show(photos.length && this.row(name, name, photo ? "the photo" : "not sent", remove));
    byId("add-photo").textContent = `Add their ${this.form.isOfDataSets ? "photos" : "photo"}`;
    byId("fusion-photo").multiple = this.form.isOfDataSets;
    offerPhotos(this.form.isOfDataSets ? photos : []);
  }

  get #photos() {
    return this.entries.filter((entry) => this.#isPhoto(entry)).map(({ file }) => file);
  }

  #isPhoto({ role }) {
    return role === "photo" || (role === "picture" && this.form.isOfDataSets);
  }

  #addPhotos(files) {
    const kept = this.entries.filter(({ role }) => this.form.isOfDataSets || role !== "photo");
    this.#change([...kept, ...files.map((file) => ({ file, role: "photo" }))]);
  }

  /** Each weight stays with its file. */
  #change(entries) {
    const before = this.sent.files.map(({ name }) => name);
    const weights = this.form.field("weights").value?.split(",");
    const isMatched = weights?.length === before.length;
    if (isMatched) before.forEach((name, index) => this.#weights.set(name, weights[index].trim()));
    else if (before.length) this.#weights.clear();

    const asked = [this.entries, entries].map((all) => areDataSets(all.map(({ role }) => role)));
    const isNew = asked[0] !== asked[1] || !this.entries.length; // or the user's own choice stands
    if (isNew && asked[1] !== undefined) this.form.chooseDataSets(asked[1]);
    this.entries = entries;
    const after = this.sent.files.map(({ name }) => name);
    if (this.#weights.size) {
      this.form.field("weights").value = after
        .map((name) => this.#weights.get(name) ?? 1)
        .join(",");
    }
    // Photos for the data set that shows are no start of another.
    this.isDraft = after.length > 0 && (this.isDraft || String(before) !== String(after));
    this.show();
  }
}
