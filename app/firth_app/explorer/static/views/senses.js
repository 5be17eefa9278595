import { createScoreChart, getHueStyle } from "../charts.js";
import { createHint, createNoteList, createPanel, createWordLink } from "../components.js";
import { h } from "../dom.js";
import { getCommonWords } from "../examples.js";
import { createWordField } from "../form.js";
import { formatCount, formatPercent } from "../format.js";

const PREFERRED_WORDS = ["duck", "play", "bear"];

export default {
  description: "One spelling, several uses, and a vector for each.",

  async fields(page) {
    // A preferred word, or else the word with the most frequent second sense, if possible both a noun and a verb.
    const entries = [...(await getCommonWords(page))].map((entry) => entry.match(/^(.*?)(?:\|([^|]*))?$/s).slice(1));
    const findRepeated = (list) => list.find(([word], index) => list.findIndex(([other]) => other === word) < index);
    const nounsAndVerbs = entries.filter(([, tag]) => tag === "NOUN" || tag === "VERB");
    const preferred = nounsAndVerbs.filter(([word]) => PREFERRED_WORDS.includes(word));
    const [word] = findRepeated(preferred) ?? findRepeated(nounsAndVerbs) ?? findRepeated(entries) ?? entries[0];
    return [createWordField(word)];
  },

  async render(page, values) {
    const response = await page.api.get("senses", values);
    const { items } = await page.api.post("neighbours/batch", {
      queries: response.results.map(({ word }) => word),
      options: { k: 10 },
    });
    const createLink = (text) => createWordLink(page, text);
    const createSensePanel = ({ word, share, count }, series) => {
      const frequency = createHint(share !== null && `${formatPercent(share)} of uses · `, formatCount(count, "time"));
      const chart = createScoreChart(items[series].answer?.results ?? [], createLink, () => series);
      return createPanel(null, h("h3", createLink(word)), frequency, chart);
    };
    const createSegment = ({ sense, share }, series) =>
      h("span", { title: sense, style: { ...getHueStyle(series), "flex-grow": share } }, sense);
    const unlistedCount = response.results.reduce((rest, { count }) => rest - count, response.total_count);
    const unlisted = unlistedCount > 0 ? [{ sense: "rare senses", share: unlistedCount / response.total_count }] : [];
    return [
      response.total_count === null
        ? createHint("This version does not store the counts of its rare senses. Retrain it to see each sense's share.")
        : h("div.shares", [...response.results, ...unlisted].map(createSegment)),
      h("div.columns.slim", response.results.map(createSensePanel)),
      createNoteList(response),
    ];
  },
};
