// The strip of the ensemble's members, each with its weight.

import { bar, byId, element, reportIn } from "../dom.js";
import { Leaves } from "../regions/leaves.js";
import { labelColour, paintLeaves } from "../regions/painting.js";
import { getJson } from "../server/http.js";
import { counted } from "../words.js";

const THUMBNAIL_SIDE = 240;
const PHOTO_BLENDS = [
  ["luminosity", 0.55],
  ["destination-in", 1],
]; // its shading, and its holes
const strip = byId("members");

/** `onChoose` gets a member and its picture, or nothing when the choice is taken back. */
export function showEnsemble({ job, photo, palette, onChoose }, signal) {
  const { members } = job.result;
  const heaviest = Math.max(...members.map(({ weight }) => weight));
  const report = reportIn(byId("stage-error"));

  async function picture(index, longestSide) {
    const runs = await getJson(`${job.links.self}/members/${index}.json`, signal);
    const leaves = new Leaves(runs, longestSide);
    const canvas = paintLeaves(
      leaves,
      leaves.ids.map((id) => id && labelColour(palette, id)),
    );
    const context = canvas.getContext("2d");
    for (const [globalCompositeOperation, globalAlpha] of PHOTO_BLENDS) {
      Object.assign(context, { globalCompositeOperation, globalAlpha });
      context.drawImage(photo, 0, 0, canvas.width, canvas.height);
    }
    return canvas;
  }

  const tiles = members.map((member, index) => {
    const tile = element(
      "button",
      { ariaPressed: "false", tabIndex: index ? -1 : 0, title: member.name },
      element("canvas"),
      bar(member.weight / heaviest),
      element("span", { className: "name" }, member.name),
      element("b", {}, member.weight.toFixed(3)),
    );
    tile.onclick = async () => {
      const wasChosen = tile.ariaPressed === "true";
      releaseMember();
      if (wasChosen) return onChoose();
      tile.ariaPressed = "true";
      const whole = await picture(index, Infinity).catch(report);
      if (whole && tile.ariaPressed === "true") onChoose({ ...member, picture: whole });
    };
    return tile;
  });

  // Each thumbnail is a request, and there may be sixty: fetch those that come into view.
  const watcher = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      watcher.unobserve(target);
      picture(tiles.indexOf(target), THUMBNAIL_SIDE).then((small) => {
        const canvas = Object.assign(target.firstChild, {
          width: small.width,
          height: small.height,
        });
        canvas.getContext("2d").drawImage(small, 0, 0);
      }, report);
    }
  });
  for (const tile of tiles) watcher.observe(tile);
  signal.addEventListener("abort", () => watcher.disconnect());

  strip.replaceChildren(...tiles);
  const weighing = members.every(({ weight }) => weight === heaviest)
    ? "of equal weight"
    : "and their weights";
  byId("ensemble-note").textContent = `${counted(members.length, "segmentation")} ${weighing}`;
}

export function releaseMember() {
  for (const tile of strip.children) tile.ariaPressed = "false";
}

// The strip is one stop for Tab, and the arrows move within it.
strip.onkeydown = (event) => {
  const next = {
    ArrowLeft: event.target.previousElementSibling,
    ArrowRight: event.target.nextElementSibling,
    Home: strip.firstElementChild,
    End: strip.lastElementChild,
  }[event.key];
  if (!next) return;
  event.preventDefault();
  for (const tile of strip.children) tile.tabIndex = tile === next ? 0 : -1;
  next.focus();
};
