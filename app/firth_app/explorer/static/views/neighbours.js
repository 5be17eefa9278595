import { createScoreChart } from "../charts.js";
import { createHint, createNoteList, createPanel, createQueryLink } from "../components.js";
import { h } from "../dom.js";
import { pickWord } from "../examples.js";
import { createCountField, createWordField } from "../form.js";
import { Viewport } from "../map/viewport.js";
import { navigate } from "../url-state.js";

const MIN_MAP_SIZE = 80;

export default {
  description: "You shall know a word by the company it keeps. Click any word to follow it.",
  fields: async (page) => [createWordField(await pickWord(page)), createCountField(15)],

  async render(page, { word: query, k }) {
    const [neighbours, map] = await Promise.all([
      page.api.get("neighbours", { word: query, k }),
      page.api.post("map", { word: query, k: Math.max(MIN_MAP_SIZE, k), method: "tsne", perplexity: 20, clusters: 6 }),
    ]);
    const clusters = new Map(map.points.map((point) => [point.word, point.cluster]));
    const createLink = (text) => createQueryLink(page, text);
    const chart = createScoreChart(neighbours.results, createLink, (hit) => clusters.get(hit.word));
    const hint = !neighbours.exact && createHint("From an approximate search.");
    const list = createPanel("Nearest, by cosine", chart, hint);
    const points = map.points.map((point) => ({
      ...point,
      isBold: point.chosen,
      series: point.chosen ? null : point.cluster,
    }));
    const viewport = new Viewport(points, {
      description: `A map of the words around ${query}.`,
      lines: points.slice(1, 6).map((point, index) => ({ from: 0, to: index + 1, series: point.series })),
      maxStretch: 1.6,
      onSelect: (point) => point && navigate(page.with({ word: point.word })),
    });
    return [h("div.split", list, viewport.element), createNoteList(neighbours)];
  },
};
