// Mouse, fingers and keys, turned into moves of the camera, choices of a region, and uses of a tool.

const CLICK_SLACK = 5; // pixels that a click may wander
const KEY_STEP = 32;
const FINE_KEY_STEP = 4;
const RIGHT_BUTTON = 2;
export const ZOOM_STEP = 1.5;

const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

/** `tool()` gives the scene's, if it has one. That then takes the clicks, and may draw boxes. */
export function listenForGestures(canvas, camera, { moved, point, pin, step, tool }) {
  const pressed = new Map();
  const place = (event) => ({ x: event.offsetX, y: event.offsetY });
  let travelled = 0;
  let boxStart = null;

  function click(at, event) {
    if (!tool()) return pin(at);
    const modifiers = [event.shiftKey, event.altKey, event.ctrlKey, event.metaKey];
    const removes = modifiers.includes(true) || event.button === RIGHT_BUTTON;
    tool().click(camera.toPicture(at), { removes, scale: camera.scale, spot: at });
  }
  function hover(at) {
    if (!tool()) point(at);
    else if (tool().hover(at && camera.toPicture(at), at)) moved();
  }
  function dropBox() {
    boxStart = null;
    tool()?.dropBox?.();
    moved();
  }

  canvas.onpointerdown = (event) => {
    if (event.button !== 0 && !tool()) return;
    canvas.setPointerCapture(event.pointerId);
    canvas.classList.add("by-pointer");
    pressed.set(event.pointerId, place(event));
    travelled = pressed.size > 1 ? Infinity : 0;
    boxStart = tool()?.drawsBox?.(event) ? camera.toPicture(place(event)) : null;
    if (pressed.size > 1) dropBox();
  };
  canvas.onpointermove = (event) => {
    const [before, now] = [pressed.get(event.pointerId), place(event)];
    if (!before) return hover(now);
    const [, other] = [...pressed].find(([id]) => id !== event.pointerId) ?? [];
    const wasClick = travelled < CLICK_SLACK;
    travelled += distance(before, now);
    pressed.set(event.pointerId, now);
    if (other) {
      camera.zoomBy(distance(now, other) / distance(before, other) || 1, other);
    } else if (!boxStart) {
      camera.pan(now.x - before.x, now.y - before.y);
    } else if (wasClick && travelled >= CLICK_SLACK) {
      tool()?.dropBox();
      tool()?.markCorner(boxStart);
    }
    if (tool()) hover(boxStart && now);
    moved();
  };
  canvas.onpointerup = (event) => {
    if (!pressed.delete(event.pointerId)) return;
    if (travelled < CLICK_SLACK) click(place(event), event);
    else if (boxStart) tool()?.markCorner(camera.toPicture(place(event)));
    moved();
  };
  canvas.onpointercancel = (event) => {
    pressed.delete(event.pointerId);
    dropBox();
  };
  canvas.onpointerleave = ({ pointerType }) => {
    if (pointerType !== "touch" || !tool()) hover(null); // a finger leaves after every tap
  };
  canvas.oncontextmenu = () => !tool();
  canvas.onblur = () => canvas.classList.remove("by-pointer");

  canvas.onwheel = (event) => {
    event.preventDefault();
    const speed = event.ctrlKey ? 0.01 : 0.002; // a pinch on a touchpad comes in small steps
    camera.zoomBy(Math.exp(-event.deltaY * speed), place(event));
    moved();
  };

  const panning = (dx, dy) => (event) => {
    const length = event.shiftKey ? FINE_KEY_STEP : KEY_STEP;
    camera.pan(dx * length, dy * length);
    hover(camera.middle);
  };
  const keys = {
    arrowleft: panning(1, 0),
    arrowright: panning(-1, 0),
    arrowup: panning(0, 1),
    arrowdown: panning(0, -1),
    "+": () => camera.zoomBy(ZOOM_STEP),
    "=": () => camera.zoomBy(ZOOM_STEP),
    "-": () => camera.zoomBy(1 / ZOOM_STEP),
    0: () => camera.fit(),
    n: () => tool() ?? step(1),
    p: () => tool() ?? step(-1),
    b: () => tool()?.markCorner?.(camera.toPicture(camera.middle)),
    enter: (event) => click(camera.middle, event),
    escape: () => (tool() ? dropBox() : pin(null)),
  };
  canvas.onkeydown = (event) => {
    const action = keys[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    canvas.classList.remove("by-pointer");
    action(event);
    moved();
  };
}
