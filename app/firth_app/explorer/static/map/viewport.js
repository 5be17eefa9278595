// A zoomable, pannable scatter plot of labelled words.
//
// World coordinates are pixels on a plane that is `zoom` times the size of the canvas.

import { h } from "../dom.js";
import { addGestureListeners, ZOOM_STEP } from "./gestures.js";
import { placeLabels } from "./labels.js";
import { Renderer } from "./renderer.js";

const MAX_ZOOM = 200;
const SMALL_MAP_SIZE = 200; // Up to this many words, labels avoid every dot.
const MAX_LABEL_LENGTH = 32;
const HIT_RADIUS_PIXELS = 12;
const FADED_ALPHA = 0.3;
const MAX_BACKDROP_ZOOM = 3; // The zoom at which the cluster backdrop becomes fully transparent.
const KEYBOARD_HELP = "Arrow keys pan, plus and minus zoom, and 0 shows it all.";

const sampleSegment = (from, to, count = 100) =>
  Array.from({ length: count }, (_, index) => {
    const fraction = index / count;
    return { x: from.x + fraction * (to.x - from.x), y: from.y + fraction * (to.y - from.y), radius: 3, isFixed: true };
  });

export class Viewport {
  #zoom = 1;
  #offset = { x: 0, y: 0 }; // The world's origin, in canvas coordinates.
  #size = null;
  #labels = null; // null if the labels must be placed again.
  #highlighted = null; // A set of marks, or null if none is highlighted.
  #selected = null;
  #hovered = null;
  #backdrop = null;
  #frameId = 0;

  /**
   * @param {{word, x, y, series?, isBold?, isHollow?}[]} points By descending label priority.
   * @param {object} options
   * @param {string} options.description The canvas's accessible name.
   * @param {{from, to, series?, hasArrowhead?, isDashed?}[]} [options.lines] `from` and `to` index `points`.
   * @param {Function} [options.onSelect] Called with the clicked point, or with undefined for the background.
   * @param {number} [options.margin] The padding around the points, in pixels.
   * @param {number} [options.maxStretch] The maximum ratio between the two axes' scales, to fill the canvas.
   */
  constructor(points, { description, lines = [], onSelect, margin = 36, maxStretch = 1 }) {
    Object.assign(this, { lines, onSelect, margin, maxStretch });
    const isSmall = points.length <= SMALL_MAP_SIZE;
    this.marks = points.map((point, index) => {
      const size = point.isBold ? 17 : isSmall ? 13 : index < points.length / 25 ? 13 : 11.5;
      const text = point.word.length > MAX_LABEL_LENGTH ? `${point.word.slice(0, MAX_LABEL_LENGTH)}…` : point.word;
      return { ...point, point, text, size, height: size + (isSmall ? 3 : 6) };
    });
    this.marksBySeries = this.marks.toSorted(
      (first, second) => (first.series ?? Infinity) - (second.series ?? Infinity) || 0,
    );
    this.canvas = h("canvas", { tabindex: 0, role: "application", "aria-label": `${description} ${KEYBOARD_HELP}` });
    this.renderer = new Renderer(this.canvas);
    const createButton = (text, title, onclick) =>
      h("button", { type: "button", title, "aria-label": title, onclick }, text);
    const buttons = [
      createButton("+", "Zoom in", () => this.zoom(ZOOM_STEP)),
      createButton("−", "Zoom out", () => this.zoom(1 / ZOOM_STEP)),
      createButton("Fit", "Fit the whole map", () => this.zoom(0)),
      createButton("PNG", "Save as PNG", () => h("a", { href: this.canvas.toDataURL(), download: "map.png" }).click()),
    ];
    this.element = h("div.viewport", this.canvas, h("div.buttons", buttons));
    addGestureListeners(this.canvas, this);

    const refresh = () => {
      if (this.canvas.isConnected) return this.#resize();
      observer.disconnect();
      removeEventListener("themechange", refresh);
    };
    const observer = new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width) addEventListener("themechange", refresh);
      if (contentRect.width || this.#size) refresh();
    });
    observer.observe(this.canvas);
  }

  get isZoomedOut() {
    return this.#zoom === 1;
  }

  /** Move the view by (`x`, `y`) pixels. */
  pan(x, y) {
    if (!this.#size) return;
    // Panning stops once an outermost word reaches the centre. At zoom 1 the map does not move.
    const clamp = (offset, size) => {
      const slack = Math.min(0.5, this.#zoom - 1) * size;
      return Math.max(size * (1 - this.#zoom) - slack, Math.min(slack, offset));
    };
    this.#offset = { x: clamp(this.#offset.x + x, this.#size.width), y: clamp(this.#offset.y + y, this.#size.height) };
    this.#redraw();
  }

  /** Multiply the zoom by `factor`, keeping the canvas position `point` fixed. A factor of 0 resets the zoom. */
  zoom(factor, point = { x: this.#size.width / 2, y: this.#size.height / 2 }) {
    const zoom = Math.max(1, Math.min(MAX_ZOOM, this.#zoom * factor));
    const growth = zoom / this.#zoom - 1;
    [this.#zoom, this.#labels] = [zoom, null];
    this.pan((this.#offset.x - point.x) * growth, (this.#offset.y - point.y) * growth);
  }

  /**
   * Fade all points except those at `indices`, which get label priority; null fades none. Lines connect them to the
   * point at `selectedIndex`, if given.
   */
  highlight(indices, selectedIndex) {
    const lines = selectedIndex == null ? [] : indices.map((to) => ({ from: selectedIndex, to }));
    this.#highlighted = indices && new Set(indices.map((index) => this.marks[index]));
    this.#selected = this.marks[selectedIndex];
    [this.lines, this.#labels] = [lines, null];
    this.#redraw();
  }

  /** Centre the point at `index`, zoomed in enough for its surroundings to be labelled. */
  centreOn(index) {
    this.#zoom = Math.max(this.#zoom, Math.sqrt(this.marks.length / SMALL_MAP_SIZE));
    this.#positionMarks(this.#zoom);
    this.#labels = null;
    const { x, y } = this.marks[index];
    this.pan(this.#size.width / 2 - x - this.#offset.x, this.#size.height / 2 - y - this.#offset.y);
  }

  hover(point) {
    const mark = point && this.#findMark(point);
    if (mark === this.#hovered) return;
    this.#hovered = mark;
    this.canvas.classList.toggle("clickable", Boolean(mark && this.onSelect));
    this.#redraw();
  }

  tap(point) {
    this.onSelect?.(this.#findMark(point)?.point);
  }

  #findMark(point) {
    const [x, y] = [point.x - this.#offset.x, point.y - this.#offset.y];
    const label = this.#labels?.find(
      ({ left, top, width, height }) => x >= left && x < left + width && y >= top && y < top + height,
    );
    const getDistance = (mark) => (mark.x - x) ** 2 + (mark.y - y) ** 2;
    const nearest = this.marks.reduce((best, mark) => (getDistance(mark) < getDistance(best) ? mark : best));
    return label?.mark ?? (getDistance(nearest) < HIT_RADIUS_PIXELS ** 2 ? nearest : null);
  }

  #resize() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    this.renderer.configure();
    if (!this.#size)
      for (const mark of this.marks)
        mark.width = this.renderer.measureLabel(mark) + (this.marks.length <= SMALL_MAP_SIZE ? 6 : 10);
    this.#size = { width, height };
    const getExtent = (axis) => {
      const values = this.marks.map((mark) => mark.point[axis]);
      const [low, high] = [Math.min(...values), Math.max(...values)];
      return { middle: (low + high) / 2, length: high - low || 1e-9 };
    };
    const [xExtent, yExtent] = [getExtent("x"), getExtent("y")];
    const getInnerSize = (size) => size - 2 * Math.min(this.margin, size / 8);
    const scales = [getInnerSize(width) / xExtent.length, getInnerSize(height) / yExtent.length];
    const [xScale, yScale] = scales.map((scale) => Math.min(scale, Math.min(...scales) * this.maxStretch));
    this.transform = { x: xExtent.middle, y: yExtent.middle, xScale, yScale };
    this.#positionMarks(1);
    this.#backdrop = this.marks.length > SMALL_MAP_SIZE && this.renderer.createBackdrop(this.marks, this.#size);
    this.#labels = null;
    this.#draw();
  }

  /** Compute the marks' world coordinates at `zoom`. Returns the size of the world. */
  #positionMarks(zoom) {
    const { marks, transform } = this;
    const worldSize = { width: this.#size.width * zoom, height: this.#size.height * zoom };
    const radius = Math.max(1.6, Math.min(4, Math.sqrt((worldSize.width * worldSize.height) / marks.length) / 9));
    for (const mark of marks) {
      mark.x = worldSize.width / 2 + (mark.point.x - transform.x) * transform.xScale * zoom;
      mark.y = worldSize.height / 2 - (mark.point.y - transform.y) * transform.yScale * zoom;
      mark.radius = mark.isBold || mark.isHollow ? 6 : radius;
    }
    return worldSize;
  }

  /** Place labels across the whole world, not only the visible part, so that panning does not move them. */
  #layOutLabels() {
    const [marks, worldSize] = [this.marks, this.#positionMarks(this.#zoom)];
    const boldMarks = marks.filter((mark) => mark.isBold);
    const ordered = [...new Set([...(this.#highlighted ?? []), ...boldMarks, ...marks])];
    const important = [...boldMarks, ...this.lines.map((line) => marks[line.to])];
    const arrows = this.lines
      .filter((line) => line.hasArrowhead)
      .flatMap((line) => sampleSegment(marks[line.from], marks[line.to]));
    const obstacles = [...(marks.length > SMALL_MAP_SIZE ? important : marks), ...arrows];
    this.#labels = placeLabels(ordered, worldSize, obstacles, new Set(important));
    // Minimises style changes.
    this.#labels.sort(({ mark: first }, { mark: second }) => first.size - second.size || first.series - second.series);
  }

  #redraw() {
    this.#frameId ||= requestAnimationFrame(() => {
      this.#frameId = 0;
      if (this.#size) this.#draw();
    });
  }

  #draw() {
    if (!this.#labels) this.#layOutLabels();
    const { renderer, marks } = this;
    const [left, top] = [-this.#offset.x, -this.#offset.y];
    const isInView = ({ x, y, width }) =>
      x > left - width && x < left + this.#size.width + width && y > top - 30 && y < top + this.#size.height + 30;
    const getAlpha = (mark) => (!this.#highlighted || this.#highlighted.has(mark) ? 1 : FADED_ALPHA);
    renderer.beginFrame(-left, -top);
    const opacity = (MAX_BACKDROP_ZOOM - this.#zoom) / (MAX_BACKDROP_ZOOM - 1);
    if (this.#backdrop && !this.#highlighted && opacity > 0)
      renderer.drawBackdrop(this.#backdrop, this.#zoom, 0.24 * opacity);
    for (const line of this.lines) renderer.drawLine(marks[line.from], marks[line.to], line);
    for (const mark of this.marksBySeries)
      if (isInView(mark)) renderer.drawDot(mark, getAlpha(mark) * Math.min(1, mark.radius / 3.5));
    for (const label of this.#labels) if (isInView(label.mark)) renderer.drawLabel(label, getAlpha(label.mark));
    for (const mark of [this.#selected, this.#hovered].filter(Boolean)) {
      const { x, y, width, height } = mark;
      const label = this.#labels.find((box) => box.mark === mark) ?? {
        left: x - width / 2,
        top: y - height - 8,
        width,
        height,
      };
      renderer.drawDot({ x, y, radius: mark.radius + 3, isHollow: true }, 1);
      renderer.drawTooltip({ ...label, mark });
    }
  }
}
