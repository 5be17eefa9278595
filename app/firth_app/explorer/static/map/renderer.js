// Canvas rendering of dots, labels and arrows, in the page's theme. Coordinates are in CSS pixels.

import { getHue } from "../charts.js";

const ARROWHEAD_PIXELS = 11;
/** CSS pixels per pixel of the backdrop image. */
const BACKDROP_SCALE = 8;

export class Renderer {
  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d", { alpha: false });
  }

  /** Read the canvas's size and theme. Call this whenever either changes. */
  configure() {
    const { canvas, context } = this;
    const style = getComputedStyle(canvas);
    this.currentStyle = {};
    [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map((size) =>
      Math.round(size * devicePixelRatio),
    );
    [this.background, this.foreground, this.fontFamily] = [style.backgroundColor, style.color, style.fontFamily];
    [this.markTone, this.textTone] = ["--tone", "--text-tone"].map((name) => style.getPropertyValue(name));
    Object.assign(context, { textBaseline: "middle", textAlign: "center", lineJoin: "round", lineCap: "round" });
  }

  getColour(series, tone = this.markTone) {
    return series == null ? this.foreground : `oklch(${tone} ${getHue(series)})`;
  }

  getFont({ size, isBold }) {
    return `${isBold ? 700 : 400} ${size}px ${this.fontFamily}`;
  }

  measureLabel(mark) {
    this.#setStyle("font", this.getFont(mark));
    return this.context.measureText(mark.text).width;
  }

  /** Clear the canvas, and translate the origin to (`x`, `y`). */
  beginFrame(x, y) {
    const { canvas, context } = this;
    context.resetTransform();
    this.#setStyle("globalAlpha", 1);
    this.#setStyle("fillStyle", this.background);
    context.fillRect(0, 0, canvas.width, canvas.height);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(Math.round(x), Math.round(y));
  }

  /** Create a low-resolution, blurred image of the marks' colours, which is scaled up behind the dots. */
  createBackdrop(marks, { width, height }) {
    const [source, blurred] = [0, 1].map(() =>
      new OffscreenCanvas(Math.ceil(width / BACKDROP_SCALE), Math.ceil(height / BACKDROP_SCALE)).getContext("2d"),
    );
    const radius = (1.5 * Math.sqrt((width * height) / marks.length)) / BACKDROP_SCALE;
    source.globalAlpha = 0.25;
    for (const { x, y, series } of marks) {
      source.fillStyle = this.getColour(series);
      source.beginPath();
      source.arc(x / BACKDROP_SCALE, y / BACKDROP_SCALE, radius, 0, 2 * Math.PI);
      source.fill();
    }
    blurred.filter = "blur(1.5px)";
    blurred.drawImage(source.canvas, 0, 0);
    return blurred.canvas;
  }

  drawBackdrop(image, zoom, alpha) {
    this.#setStyle("globalAlpha", alpha);
    this.context.drawImage(image, 0, 0, image.width * BACKDROP_SCALE * zoom, image.height * BACKDROP_SCALE * zoom);
  }

  drawDot({ x, y, radius, series, isHollow }, alpha) {
    const { context } = this;
    this.#setStyle("globalAlpha", alpha);
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    if (isHollow) return this.#stroke(this.getColour(series), 1.5);
    this.#setStyle("fillStyle", this.getColour(series));
    context.fill();
  }

  drawLabel({ left, top, width, height, mark }, alpha) {
    const textArgs = [mark.text, left + width / 2, top + height / 2];
    this.#setStyle("font", this.getFont(mark));
    this.#setStyle("globalAlpha", alpha);
    this.#setStyle("strokeStyle", this.background);
    this.#setStyle("lineWidth", 2.5);
    this.context.strokeText(...textArgs);
    this.#setStyle("fillStyle", this.getColour(mark.series, this.textTone));
    this.context.fillText(...textArgs);
  }

  /** Draw a label on an opaque background. */
  drawTooltip({ left, top, width, height, mark }) {
    this.#setStyle("globalAlpha", 1);
    this.#setStyle("fillStyle", this.foreground);
    this.context.beginPath();
    this.context.roundRect(left, top - 1, width, height + 2, 4);
    this.context.fill();
    this.#setStyle("font", this.getFont(mark));
    this.#setStyle("fillStyle", this.background);
    this.context.fillText(mark.text, left + width / 2, top + height / 2);
  }

  /** Draw a faint line between two marks, or an arrow if `hasArrowhead`. It stops short of both dots. */
  drawLine(from, to, { series, hasArrowhead, isDashed }) {
    const { context } = this;
    const length = Math.hypot(to.x - from.x, to.y - from.y);
    const [start, end] = [from.radius + 2, length - to.radius - 3];
    if (end <= start) return;
    const getPoint = (distance, offset = 0) => [
      from.x + ((to.x - from.x) * distance - (to.y - from.y) * offset) / length,
      from.y + ((to.y - from.y) * distance + (to.x - from.x) * offset) / length,
    ];
    const tracePath = (...points) => {
      context.beginPath();
      for (const point of points) context.lineTo(...point);
    };
    this.#setStyle("globalAlpha", hasArrowhead ? 0.9 : 0.35);
    context.setLineDash(isDashed ? [4, 6] : []);
    tracePath(getPoint(start), getPoint(Math.max(start, end - (hasArrowhead ? ARROWHEAD_PIXELS : 0))));
    this.#stroke(this.getColour(series), hasArrowhead && !isDashed ? 2.5 : 1.2);
    context.setLineDash([]);
    if (!hasArrowhead) return;
    tracePath(
      getPoint(end),
      getPoint(end - ARROWHEAD_PIXELS, ARROWHEAD_PIXELS / 2.2),
      getPoint(end - ARROWHEAD_PIXELS, -ARROWHEAD_PIXELS / 2.2),
    );
    this.#setStyle("fillStyle", this.getColour(series));
    context.fill();
  }

  #stroke(colour, width) {
    this.#setStyle("strokeStyle", colour);
    this.#setStyle("lineWidth", width);
    this.context.stroke();
  }

  // Skips redundant assignments, because the canvas parses a colour or font each time it is set.
  #setStyle(property, value) {
    if (this.currentStyle[property] !== value) this.context[property] = this.currentStyle[property] = value;
  }
}
