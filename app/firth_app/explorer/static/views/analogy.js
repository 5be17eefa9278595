import { createBarChart } from "../charts.js";
import { createHint, createNoteList, createPanel, createWord, createWordLink } from "../components.js";
import { h } from "../dom.js";
import { getContentWords, getSpelling, getSpellings } from "../examples.js";
import { createCountField, createSwitchField, createWordField } from "../form.js";
import { formatFixed } from "../format.js";
import { Viewport } from "../map/viewport.js";

const STANDARD_ANALOGIES = [
  ["man", "king", "woman", "queen"],
  ["france", "paris", "italy", "rome"],
  ["France", "Paris", "Italy", "Rome"],
  ["france", "french", "spain", "spanish"],
  ["hombre", "rey", "mujer", "reina"],
  ["he", "his", "she", "her"],
];
const MAX_PLURAL_CANDIDATES = 6;
const PLOT_HELP = `The dashed arrow is the first offset, applied to the third word. The plot is the projection that
  shows the two offsets best, so words may be further apart than they look.`;

export default {
  description: "Take the offset from one word to another, and apply it to a third.",

  async fields(page) {
    const [a, b, c] = await getExample(page);
    return [
      createWordField(a, "a", "This"),
      createWordField(b, "b", "is to"),
      createWordField(c, "c", "as this is to what?"),
      createSwitchField("method", "Method", { "3cosadd": "3CosAdd", "3cosmul": "3CosMul" }),
      createCountField(8, "Results", 50),
    ];
  },

  async render(page, values) {
    const response = await page.api.post("analogy", { ...values, k: Number(values.k) });
    const { a, b, c } = values;
    const [best] = response.results;
    if (!best) return createHint("The model has no other word to answer with.");
    const words = [a, b, c, ...response.results.map((hit) => hit.word)];
    const { scores } = await page.api.post("similarity/matrix", { rows: words });
    const { word: topWord, score: topScore } = response.unrestricted;
    const rows = response.results.map((hit) => ({
      label: createWordLink(page, hit.word),
      value: hit.score,
      series: hit === best ? 1 : 0,
    }));
    const exclusionHint =
      topWord !== best.word &&
      createHint(
        "The three query words are excluded. Otherwise ",
        createWord(topWord),
        ` would win, with ${formatFixed(topScore)}.`,
      );
    const list = createPanel("Answers", createBarChart(rows), exclusionHint, createHint(PLOT_HELP));
    const question = [createWord(a), " is to ", createWord(b), " as ", createWord(c), " is to "];
    return [
      h("p.sentence", ...question, h("mark", createWord(best.word))),
      h("div.split.short", list, createArrowPlot(words, scores).element),
      createNoteList(response),
    ];
  },
};

/** Resolve to an analogy that the model solves, if possible: a standard one, or else two singular-plural pairs. */
async function getExample(page) {
  const common = await getSpellings(page);
  const isKnown = (entry) => common.has(entry);
  const singulars = [...common].filter((entry) => entry.length > 4 && isKnown(`${entry}s`));
  const pairs = singulars.slice(0, MAX_PLURAL_CANDIDATES + 1).map((singular) => [singular, `${singular}s`]);
  const plurals = pairs.slice(1).map((pair, index) => [...pairs[index], ...pair]);
  const candidates = [...STANDARD_ANALOGIES.filter((words) => words.every(isKnown)), ...plurals];
  if (!candidates.length) return getContentWords(page, 3);
  const queries = candidates.map((words) => words.slice(0, 3));
  const { items } = await page.unloggedApi.post("analogy/batch", { queries, options: { k: 1 } });
  const isCorrect = (words, index) => getSpelling(page, items[index].answer?.results[0]?.word ?? "") === words[3];
  return candidates.find(isCorrect) ?? candidates[0];
}

/**
 * Plot the analogy as arrows. `cosines` is the similarity matrix of `words`: a, b, c and the results. The x axis is the
 * sum of the two offsets, and the y axis is the orthogonal component of the difference between the pairs.
 */
function createArrowPlot(words, cosines) {
  const project = (weights) =>
    cosines.map((row) => weights.reduce((sum, weight, index) => sum + weight * row[index], 0));
  const [step, gap] = [project([-1, 1, -1, 1]), project([1, 1, -1, -1])];
  const xs = step.map((value) => value / (Math.sqrt(Math.max(0, step[1] - step[0] + step[3] - step[2])) || 1));
  const overlap = xs[0] + xs[1] - xs[2] - xs[3]; // The component of `gap` along x.
  const residual = Math.sqrt(Math.max(0, gap[0] + gap[1] - gap[2] - gap[3] - overlap ** 2));
  const ys = gap.map((value, index) => (residual > 1e-3 ? (value - overlap * xs[index]) / residual : 0));
  const points = words.map((word, index) => ({
    word,
    x: xs[index],
    y: ys[index],
    isBold: index < 4,
    series: index < 3 ? null : index > 3 ? 0 : 1,
  }));
  points.push({ word: "", x: xs[1] - xs[0] + xs[2], y: ys[1] - ys[0] + ys[2], isHollow: true });
  const lines = [
    { from: 0, to: 2, isDashed: true },
    { from: 1, to: 3, isDashed: true },
    { from: 0, to: 1, hasArrowhead: true, series: 0 },
    { from: 2, to: points.length - 1, hasArrowhead: true, isDashed: true, series: 0 },
    { from: 2, to: 3, hasArrowhead: true, series: 1 },
  ];
  const description = `Arrows from ${words[0]} to ${words[1]}, and from ${words[2]} to ${words[3]}.`;
  return new Viewport(points, { description, lines, margin: 90 });
}
