import { getHueStyle } from "../charts.js";
import { createChips, createHint, createPanel, createQueryLink } from "../components.js";
import { h } from "../dom.js";
import { pickShiftedWord } from "../examples.js";
import { createCountField, createWordField, splitWords } from "../form.js";
import { formatCount, formatFixed } from "../format.js";
import { Viewport } from "../map/viewport.js";
import { navigate } from "../url-state.js";
import { getDefaultSeries } from "../versions.js";

const MAX_STEPS = 6;

export default {
  description: "One word's path through a series of models, among the neighbours that it has in each.",

  async fields(page) {
    const series = getDefaultSeries(page, MAX_STEPS);
    return [
      createWordField(await pickShiftedWord(page, [series[0], series.at(-1)])),
      { name: "series", label: "Models, in order", kind: "line", value: series.join(", ") },
      createCountField(12, "Neighbours", 100),
    ];
  },

  async render(page, { word: query, series, k }) {
    const [first = page.model.model, ...rest] = splitWords(series);
    const { steps, points, missing } = await page.api
      .forVersion(first)
      .get("compare/path", { word: query, with: rest, k });
    const xSign = steps.at(-1).x < steps[0].x ? -1 : 1; // Time increases to the right.
    const versionPoints = steps.map(({ model, x, y }, series) => ({
      word: model,
      x: x * xSign,
      y,
      series,
      isBold: true,
    }));
    const wordPoints = points.map((point) => ({
      ...point,
      x: point.x * xSign,
      series: point.steps.length > 1 ? null : point.steps[0],
    }));
    const viewport = new Viewport([...versionPoints, ...wordPoints], {
      description: `The path of ${query}.`,
      lines: versionPoints.slice(1).map((_, from) => ({ from, to: from + 1, hasArrowhead: true })),
      maxStretch: 1.6,
      margin: 60,
      onSelect: (point) => point?.steps && navigate(page.with({ word: point.word })),
    });
    const createStep = ({ model, count, distance, results }, index) => [
      h("h3.legend", h("span", { style: getHueStyle(index) }, model)),
      createHint(formatCount(count, "use"), distance != null && ` · moved ${formatFixed(distance)}`),
      createChips(results.map((hit) => createQueryLink(page, hit.word))),
    ];
    const missingHint = missing.length > 0 && createHint(`Not in ${missing.join(", ")}.`);
    return h("div.split", createPanel(null, h("div.steps", steps.map(createStep)), missingHint), viewport.element);
  },
};
