// Charts built from DOM elements, so that their words can be selected, linked and read by screen readers.

import { h, svg } from "./dom.js";
import { formatFixed, formatNumber } from "./format.js";

// OKLCH hues, ordered so that the first few are far apart. The theme sets lightness and chroma.
const HUES = [205, 45, 300, 140, 355, 255, 88, 172, 22, 325, 115, 232];

/** Return the hue of the series with index `series`. */
export const getHue = (series) => HUES[series % HUES.length] + 11 * Math.floor(series / HUES.length);

/** Return the inline style that gives an element the colour of `series`. */
export const getHueStyle = (series) => ({ "--hue": getHue(series) });

const toPercent = (value) => `${(100 * value).toFixed(2)}%`;

/**
 * A ranked list of bars.
 * @param {{label, value: number, text?: string, detail?: string, series?: number}[]} rows `text` overrides the value's
 *   default format.
 * @param {number} max The value of a full-width bar.
 */
export function createBarChart(rows, max = Math.max(...rows.map((row) => row.value))) {
  if (!rows.length) return h("p.hint", "None.");
  const createItem = ({ label, value, text, detail, series = 0 }) =>
    h(
      "li",
      { style: { "--fraction": toPercent(Math.max(0, value / max || 0)), ...getHueStyle(series) } },
      label,
      detail && h("small", detail),
      h("data", { value }, text ?? formatFixed(value)),
    );
  return h("ol.bars", rows.map(createItem));
}

/**
 * A bar chart of search results, in which a score of 1 is the full width.
 * @param {{word: string, score: number}[]} hits
 * @param {(word: string) => Element} createLabel
 * @param {(hit: object) => number} getSeries
 */
export function createScoreChart(hits, createLabel, getSeries = () => 0) {
  const rows = hits.map((hit) => ({ label: createLabel(hit.word), value: hit.score, series: getSeries(hit) }));
  return createBarChart(rows, 1);
}

/** Return about `count` round tick values between `low` and `high`. */
function getTicks(low, high, count = 5) {
  const roughStep = (high - low) / count;
  const unit = 10 ** Math.floor(Math.log10(roughStep));
  const step = unit * [1, 2, 5, 10].find((multiple) => multiple * unit >= roughStep);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

function getPaddedRange(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const padding = (high - low || Math.abs(high) || 1) * 0.06;
  return [low - padding, high + padding];
}

/**
 * A dot plot with one shared axis. A mark without an `interval` has a stem from `origin`.
 * @param {{label, marks: object[], text}[]} rows A mark is {value, series, interval?, samples?}, where `samples` are
 *   the [name, value] pairs that it summarises.
 * @param {{origin?: number, ends?: string[], symmetric?: boolean}} options `ends` labels the two directions, and
 *   `symmetric` centres the axis on `origin`.
 */
export function createDotPlot(rows, { origin = 0, ends, symmetric } = {}) {
  const marks = rows.flatMap((row) => row.marks);
  const values = marks.flatMap((mark) =>
    [mark.value, mark.interval ?? [], mark.samples?.map(([, x]) => x) ?? []].flat(),
  );
  const mirrored = symmetric ? values.map((value) => 2 * origin - value) : [];
  const [low, high] = getPaddedRange([origin, ...values, ...mirrored]);
  const toOffset = (value) => toPercent((value - low) / (high - low));
  const createSegment = (kind, ...edges) =>
    h(`i.${kind}`, {
      style: { left: toOffset(Math.min(...edges)), right: `calc(100% - ${toOffset(Math.max(...edges))})` },
    });
  const createDot = (kind, value, title) => h(`i.${kind}`, { style: { left: toOffset(value) }, title });
  const createLane = ({ value, interval, samples = [], series = 0 }) =>
    h(
      "div.lane",
      { style: getHueStyle(series) },
      interval ? createSegment("interval", ...interval) : createSegment("stem", origin, value),
      samples.map(([name, sample]) => createDot("single", sample, `${name}: ${formatFixed(sample)}`)),
      createDot("dot", value),
    );
  const ticks = getTicks(low, high).map((tick) => h("span", { style: { left: toOffset(tick) } }, formatNumber(tick)));
  const createGridRow = (kind, label, track, text) =>
    h(kind, h("div.label", label), h("div.track", track), h("div.text", text));
  return h(
    "div.dot-plot",
    { style: { "--origin": toOffset(origin) } },
    ends && createGridRow("div.ends", null, [h("b", "← ", ends[0]), h("b", ends[1], " →")]),
    rows.map((row) => createGridRow("div.row", row.label, row.marks.map(createLane), row.text)),
    createGridRow("div.ticks", null, ticks),
  );
}

/** A legend in which `names[i]` has the colour of series i. It is omitted for a single series. */
export function createLegend(names) {
  const items = names.map((name, series) => h("span", { style: getHueStyle(series) }, name));
  return items.length > 1 && h("p.legend", items);
}

/** A line chart of values by epoch. `series` holds [name, values] pairs. */
export function createLineChart(series, title) {
  const [width, height, left, right, top, bottom] = [Math.min(520, innerWidth - 50), 210, 48, 12, 8, 38];
  const epochs = Math.max(...series.map(([, values]) => values.length));
  const [low, high] = getPaddedRange(series.flatMap(([, values]) => values));
  const getX = (epoch) => left + (width - left - right) * (epochs > 1 ? (epoch - 1) / (epochs - 1) : 0.5);
  const getY = (value) => top + ((height - top - bottom) * (high - value)) / (high - low);
  const createCurve = ([name, values], seriesIndex) => {
    const points = values.map((value, index) => `${getX(index + 1)},${getY(value)}`).join(" ");
    const circles = values.map((value, index) => {
      const tooltip = svg("title", `${name}, epoch ${index + 1}: ${formatNumber(value)}`);
      return svg("circle", { cx: getX(index + 1), cy: getY(value), r: 3 }, tooltip);
    });
    return svg("g", { style: getHueStyle(seriesIndex) }, svg("polyline", { points }), circles);
  };
  return [
    svg(
      "svg.line-chart",
      { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${title} by epoch` },
      getTicks(low, high).map((tick) => [
        svg("line", { x1: left, x2: width - right, y1: getY(tick), y2: getY(tick) }),
        svg("text", { x: left - 8, y: getY(tick) + 4, "text-anchor": "end" }, formatNumber(tick)),
      ]),
      (epochs > 1 ? getTicks(1, epochs, 8).filter(Number.isInteger) : [1]).map((epoch) =>
        svg("text", { x: getX(epoch), y: height - 20, "text-anchor": "middle" }, epoch),
      ),
      svg("text", { x: (left + width - right) / 2, y: height - 3, "text-anchor": "middle" }, "epoch"),
      series.map(createCurve),
    ),
    createLegend(series.map(([name]) => name)),
  ];
}
