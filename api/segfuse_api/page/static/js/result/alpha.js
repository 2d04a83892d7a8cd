// The slider that fuses a stored ensemble again.

import { byId } from "../dom.js";

const PAUSE_MILLISECONDS = 250; // each arrow key is a change, and each fusion a job
const slider = byId("alpha-slider");
let timer = null;

/** Only the F-measure has an alpha. */
export const hasAlpha = ({ options }) => options.criterion === "fmeasure" && "alpha" in options;

export function showAlpha(job, onChosen) {
  if (!timer) resetAlpha(job); // or it has moved on while this job ran
  slider.onchange = () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      timer = null;
      if (slider.checkVisibility()) onChosen(slider.valueAsNumber);
    }, PAUSE_MILLISECONDS);
  };
}

export function resetAlpha(job) {
  slider.value = job.options.alpha;
  display();
}

function display() {
  byId("alpha-value").value = slider.valueAsNumber.toFixed(2);
}

slider.oninput = display;
