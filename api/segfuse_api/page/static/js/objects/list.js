// The list of a job's objects, and the buttons that download them.

import { byId, element } from "../dom.js";
import { downloadButton } from "../result/downloads.js";
import { postJson } from "../server/http.js";
import { number } from "../words.js";
import { colourOf } from "./masks.js";
import { isBlank, promptOf } from "./prompts.js";

const OF_ONE = { "mask.png": "Mask", "cutout.png": "Cut-out" };
const OF_ALL = { "objects.json": "COCO", "objects.png": "Labels", "objects.geojson": "Polygons" };
const list = byId("object-list");

/** Returns the way to bring the list up to date. Rows stay, so that focus and typing do. */
export function showList(job, prompts, masks, descriptions) {
  const rows = new Map();
  const selected = () => prompts.all.filter(promptOf);
  const described = (object) => ({ name: object.name, ...promptOf(object) });

  const buttons = (labels, objects, tag) =>
    Object.entries(labels).map(([name, label]) =>
      downloadButton(label, `${name}: ${descriptions[name]}`, byId("object-error"), async () => ({
        tag: tag?.(),
        response: await postJson(`${job.links.self}/${name}`, {
          objects: objects().map(described),
        }),
      })),
    );
  const current = () => [prompts.current];
  byId("save-one").replaceChildren(...buttons(OF_ONE, current, () => prompts.current.name));
  byId("save-all").replaceChildren(...buttons(OF_ALL, selected));
  byId("new-object").onclick = () => prompts.add();
  byId("undo").onclick = () => prompts.undo();
  list.replaceChildren();

  return () => {
    for (const [key, row] of rows) {
      if (prompts.all.some((each) => each.number === key)) continue;
      rows.delete(key);
      row.remove();
    }
    prompts.all.forEach((object, index) => {
      if (!rows.has(object.number)) {
        rows.set(object.number, rowOf(object, prompts));
        list.insertBefore(rows.get(object.number), list.children[index]);
      }
      const [radio, name, area, remove] = rows.get(object.number).children;
      const mask = masks.of(object);
      radio.checked = object === prompts.current;
      radio.ariaLabel = `Edit ${object.name}`;
      remove.ariaLabel = `Delete ${object.name}`;
      if (name.dataset.kept !== object.name) name.value = name.dataset.kept = object.name;
      area.textContent = mask ? `${number(mask.area)} px` : "";
    });
    byId("undo").disabled = !prompts.canUndo;
    byId("new-object").disabled = isBlank(prompts.current);
    for (const button of byId("save-one").children) button.disabled = !promptOf(prompts.current);
    for (const button of byId("save-all").children) button.disabled = !selected().length;
  };
}

function rowOf(object, prompts) {
  const choose = () => prompts.choose(object.number);
  const radio = element("input", { type: "radio", name: "object", onchange: choose });
  radio.style.setProperty("--colour", `rgb(${colourOf(object)})`);
  const name = element("input", {
    type: "text",
    ariaLabel: `Name of object ${object.number}`,
    maxLength: 100,
    autocomplete: "off",
    onfocus: choose,
    onchange: () => {
      name.value = name.value.trim() || name.dataset.kept;
      prompts.change({ name: name.value }, object);
    },
  });
  const remove = () => {
    prompts.remove(object.number);
    list.querySelector(":checked").focus();
  };
  return element("li", {}, radio, name, element("small"), element("button", { onclick: remove }, "×"));
}
