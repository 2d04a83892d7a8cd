// Which part of the picture shows in the frame.

const MARGIN = 0.96; // the share of the frame that a fitted picture takes
const LARGEST_PIXEL = 32;
const LEAST_SHOWN = 64; // pixels of the picture around a speck, by which to judge it

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export class Camera {
  picture = { width: 1, height: 1 };
  frame = { width: 1, height: 1 };
  zoom = 1; // 1 fits the picture
  centre = { x: 0.5, y: 0.5 }; // as shares of the picture

  /** Frame pixels for each pixel of the picture. */
  get scale() {
    const { picture, frame } = this;
    return (
      this.zoom * MARGIN * Math.min(frame.width / picture.width, frame.height / picture.height)
    );
  }

  /** Where in the frame the picture's top left corner lies. */
  get origin() {
    return {
      x: this.frame.width / 2 - this.centre.x * this.picture.width * this.scale,
      y: this.frame.height / 2 - this.centre.y * this.picture.height * this.scale,
    };
  }

  get middle() {
    return { x: this.frame.width / 2, y: this.frame.height / 2 };
  }

  toPicture({ x, y }) {
    return [(x - this.origin.x) / this.scale, (y - this.origin.y) / this.scale];
  }

  fit() {
    this.zoom = 1;
    this.centre = { x: 0.5, y: 0.5 };
  }

  pan(dx, dy) {
    this.centre = {
      x: clamp(this.centre.x - dx / this.scale / this.picture.width, 0, 1),
      y: clamp(this.centre.y - dy / this.scale / this.picture.height, 0, 1),
    };
  }

  /** Zoom, keeping one point of the frame still. */
  zoomBy(factor, point = this.middle) {
    const before = this.zoom;
    this.zoom = clamp(before * factor, 1, Math.max(4, (LARGEST_PIXEL * before) / this.scale));
    const shift = 1 - this.zoom / before;
    this.pan((point.x - this.middle.x) * shift, (point.y - this.middle.y) * shift);
    if (this.zoom === 1 && factor < 1) this.fit();
  }

  centreOn({ left, top, right, bottom }) {
    const { width, height } = this.picture;
    this.centre = { x: (left + right) / 2 / width, y: (top + bottom) / 2 / height };
  }

  /** Show a box of the picture, with room around it and little beside the picture. */
  closeIn(box) {
    this.fit();
    const room = (side) => Math.max(1.5 * side, LEAST_SHOWN);
    const [width, height] = [room(box.right - box.left), room(box.bottom - box.top)];
    this.zoomBy(Math.min(this.frame.width / width, this.frame.height / height) / this.scale);
    this.centreOn(box);
    const within = (centre, side) => {
      const half = Math.min(0.5, (MARGIN * this.frame[side]) / 2 / this.scale / this.picture[side]);
      return clamp(centre, half, 1 - half);
    };
    this.centre = { x: within(this.centre.x, "width"), y: within(this.centre.y, "height") };
  }
}
