import { createScoreChart } from "../charts.js";
import { createHint, createPanel, createQueryLink } from "../components.js";
import { h, svg } from "../dom.js";
import { pickShiftedWord } from "../examples.js";
import { createCountField, createWordField } from "../form.js";
import { formatCount, formatFixed, formatPercent } from "../format.js";
import { createPairFields, getPair } from "../versions.js";

const SHARED_SERIES = 2; // The colour of the words that are in both lists.

export default {
  description: "One word's neighbours in two versions.",

  async fields(page) {
    const [other, order] = createPairFields(page);
    const example = await pickShiftedWord(page, getPair(page, { with: other.value, as: order.value }));
    return [createWordField(example), other, order, createCountField(15)];
  },

  async render(page, values) {
    const [earlier, later] = getPair(page, values);
    const query = { with: later, word: values.word, k: values.k };
    const { before, after, overlap, distance } = await page.api.forVersion(earlier).get("compare/neighbours", query);
    const createTitle = ({ model, count }) => h("h3", h("span", model), h("small", formatCount(count, "use")));
    const createLink = (text) => createQueryLink(page, text);
    const createList = ({ results }, series) =>
      createScoreChart(results, createLink, (hit) => (hit.shared ? SHARED_SERIES : series));
    return createPanel(
      null,
      h(
        "div.side-by-side",
        createTitle(before),
        h("span"),
        createTitle(after),
        createList(before, 0),
        createConnectors(before.results, after.results),
        createList(after, 1),
      ),
      createHint(
        `${formatPercent(overlap)} of the neighbours are shared.`,
        distance != null && ` After alignment, the word's two vectors have a cosine of ${formatFixed(1 - distance)}.`,
      ),
    );
  },
};

/** Curves that connect each shared word's rows in the two lists. */
function createConnectors(left, right) {
  const curves = left.map(({ word }, from) => {
    const to = right.findIndex((hit) => hit.word === word);
    return to >= 0 && svg("path", { d: `M0,${from + 0.45} C1,${from + 0.45} 1,${to + 0.45} 2,${to + 0.45}` });
  });
  return svg(
    "svg",
    { viewBox: `0 0 2 ${Math.max(left.length, right.length)}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    curves,
  );
}
