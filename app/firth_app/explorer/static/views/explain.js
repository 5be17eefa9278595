import { createBarChart } from "../charts.js";
import { createHint, createNoteList, createPanel, createWord } from "../components.js";
import { h } from "../dom.js";
import { getContentWords, pickWord } from "../examples.js";
import { createCountField, createWordField } from "../form.js";
import { formatCompact, formatCount, formatFixed, formatPercent } from "../format.js";

export default {
  description: "The contexts that two words share, and the contribution of each to their similarity.",

  async fields(page) {
    const a = await pickWord(page, ["army"]);
    const { results } = await page.unloggedApi
      .get("neighbours", { word: a, k: 1, exclude_variants: true })
      .catch(() => ({ results: [] }));
    return [
      createWordField(a, "a"),
      createWordField(results[0]?.word ?? (await getContentWords(page, 2))[1], "b", "Another"),
      createCountField(15),
    ];
  },

  async render(page, values) {
    const response = await page.api.get("explain", values);
    const rows = response.results.map(({ context, excerpt, share, a, b }) => ({
      label: createWord(excerpt ? `${context}: ${excerpt}` : context),
      value: share,
      detail: `${formatCompact(a)} and ${formatCompact(b)}`,
      text: formatPercent(share),
    }));
    const cosine = h("mark", createWord(formatFixed(response.score)));
    return [
      h("p.sentence", createWord(values.a), " and ", createWord(values.b), " have a cosine of ", cosine),
      createPanel(
        "Shared contexts",
        createBarChart(rows),
        createHint(
          `They share ${formatCount(response.total, "context")}. Beside each are its weights with the two words, and its share of the cosine.`,
        ),
      ),
      createNoteList(response),
    ];
  },
};
