// The switch between the ways to see a result.

import { byId, element, fillSwitch, reportIn } from "../dom.js";

let chosen; // it carries over to a result of the same file

export const forgetLayer = () => (chosen = undefined);

/**
 * Each layer has a `label`, and a `scene` that may have to be fetched. Returns the ways to `draw` the
 * chosen one again or, given a layer, that in its place, and to `choose` one by its name.
 */
export function showLayers(layers, viewer, signal, onSwitch = () => {}) {
  let latest = 0;
  async function draw(layer = layers[chosen]) {
    const turn = ++latest;
    const name = layer === layers[chosen] ? chosen : "";
    document.body.dataset.layer = name;
    for (const radio of byId("layers").querySelectorAll("input")) {
      radio.checked = radio.value === name;
    }
    try {
      byId("canvas").ariaBusy = "true";
      const scene = await layer.scene();
      if (turn !== latest || signal.aborted) return;
      viewer.show(scene);
      showLegend(layer.legend);
    } catch (error) {
      reportIn(byId("stage-error"))(error);
    } finally {
      if (turn === latest) byId("canvas").ariaBusy = "false";
    }
  }

  function choose(name) {
    chosen = name;
    byId("stage-error").textContent = "";
    draw();
    onSwitch();
  }

  if (!(chosen in layers)) [chosen] = Object.keys(layers);
  const choices = Object.entries(layers).map(([name, { label }]) => [name, label]);
  fillSwitch(byId("layers"), choices, chosen, choose);
  return { draw, choose };
}

/** Keeps what `load` fetches, but not its failure. */
export function once(load) {
  let loading;
  return () =>
    (loading ??= load().catch((error) => {
      loading = undefined;
      throw error;
    }));
}

function showLegend({ text, ramp, end } = {}) {
  const scale = ramp ? [element("span", { className: `ramp ${ramp}` }), end] : [];
  byId("legend").replaceChildren(text ?? "", ...scale);
  byId("legend").hidden = !text;
}
