// Starts the page.

import { readAddress } from "./address.js";
import { listenForFiles } from "./request/intake.js";
import { loadCatalogue } from "./server/catalogue.js";
import { showNotice } from "./state.js";
import { Workbench } from "./workbench.js";

/** A double click must start one job, and not cancel it either. */
function ignoreSecondClick(event) {
  if (event.detail > 1 && event.target.closest(".primary, [data-example], #cancel")) {
    event.preventDefault();
    event.stopPropagation();
  }
}

function start(catalogue) {
  const workbench = new Workbench(catalogue);
  for (const button of document.querySelectorAll("[data-pick]")) {
    button.onclick = () => workbench.form.pick();
  }
  for (const button of document.querySelectorAll("[data-example]")) {
    button.onclick = () => workbench.tryExample();
  }
  document.addEventListener("click", ignoreSecondClick, { capture: true });
  listenForFiles((files) => workbench.form.take(files));
  window.onhashchange = () => workbench.open(readAddress());
  workbench.open(readAddress());
}

loadCatalogue().then(start, (error) => showNotice("The page cannot start", error.message));
