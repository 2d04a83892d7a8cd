// The API key: asked for when the server wants one, and kept for as long as the tab.

import { byId } from "../dom.js";

const STORED = "segfuse-key";
const dialog = byId("key-dialog");
let asking = null;

export const currentKey = () => sessionStorage.getItem(STORED);

/** Resolves to whether a key was given. Requests that are refused together share one dialog. */
export function askForKey(complaint = "") {
  asking ??= new Promise((resolve) => {
    byId("key-error").textContent = complaint;
    byId("key").value = dialog.returnValue = "";
    byId("change-key").hidden = false;
    byId("forget-key").hidden = !currentKey();
    dialog.onclose = () => {
      const given = dialog.returnValue === "use";
      if (given) sessionStorage.setItem(STORED, byId("key").value.trim());
      asking = null;
      resolve(given);
    };
    dialog.showModal();
  });
  return asking;
}

byId("change-key").hidden = !currentKey();
byId("change-key").onclick = async () => {
  if (await askForKey()) location.reload(); // another key has other jobs
};
byId("forget-key").onclick = () => {
  sessionStorage.clear(); // with the objects that were selected in its jobs
  location.reload();
};
