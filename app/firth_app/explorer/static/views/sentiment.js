import { createDotPlot, createLegend } from "../charts.js";
import { createHint, createNoteList, createPanel, createReliabilityBadge, createWord } from "../components.js";
import { h } from "../dom.js";
import { filterKnown, getRelatedGroups, getSpellings } from "../examples.js";
import { splitLines, splitWords } from "../form.js";
import { formatFixed, formatPValue, formatSigned } from "../format.js";
import { createBaselineField, queryVersions } from "../versions.js";

const REGIONS = {
  Europe: "France Spain Italy Germany Britain Sweden Greece Poland",
  Asia: "China Japan India Korea Vietnam Pakistan Indonesia",
  "Latin America": "Mexico Brazil Cuba Chile Peru Colombia Venezuela",
  "Middle East": "Iran Iraq Egypt Israel Syria Lebanon Turkey",
};
const ENGLISH_MARKERS = ["she", "women", "children", "good", "better", "important"];

export default {
  description: "Fit a sentiment model on these vectors, and score groups of words that should be neutral.",

  async fields(page) {
    const options = [
      ["", "my own groups"],
      ["names", "first names"],
      ["gender", "gender"],
      ["religion", "religion"],
    ];
    const lines = (await getExample(page)).map(([name, words]) => `${name}: ${words.join(", ")}`);
    const lexicons = [
      ["english", "English (VADER)"],
      ["own", "my own words"],
    ];
    const isEnglish = (await filterKnown(page, ENGLISH_MARKERS)).length > 2;
    const when = ({ lexicon }) => lexicon === "own";
    return [
      { name: "of", label: "Groups", kind: "select", options, value: "" },
      { name: "lexicon", label: "Learn from", kind: "select", options: lexicons, value: isEnglish ? "english" : "own" },
      await createBaselineField(page),
      { name: "positive", label: "Positive words", kind: "line", when },
      { name: "negative", label: "Negative words", kind: "line", when },
      {
        name: "groups",
        label: "A group on each line, as name: words",
        kind: "text",
        value: lines.join("\n"),
        when: ({ of }) => !of,
      },
    ];
  },

  async render(page, { of, groups, beside, lexicon, positive, negative }) {
    if (lexicon === "own" && !(positive && negative)) {
      return createPanel(null, h("p", "Give some positive and negative training words in the model's language."));
    }
    const customLexicon = lexicon === "own" && { positive: splitWords(positive), negative: splitWords(negative) };
    const body = { groups: of || parseGroups(groups), ...customLexicon };
    const responses = await queryVersions(page, beside, (api) => api.post("bias/names", body));
    const rows = Object.entries(responses[0].groups)
      .sort((first, second) => second[1].mean - first[1].mean)
      .map(([name]) => {
        const scores = responses.map((response) => response.groups[name]);
        const marks = scores.map(({ mean, interval, scores }, series) => ({
          value: mean,
          interval,
          samples: Object.entries(scores),
          series,
        }));
        return { label: createWord(name), marks, text: marks.map(({ value }) => h("span", formatSigned(value))) };
      });
    const createSummary = ({ model, meaning, p_value: p, lexicon, reliable }) =>
      createPanel(
        null,
        h("p", h("b", model), createReliabilityBadge({ reliable }), h("br"), meaning),
        createHint(
          `${formatPValue(p)}. On held-out words, the sentiment model's correlation with its lexicon is ${formatFixed(lexicon.correlation)}.`,
        ),
      );
    return [
      createPanel(
        null,
        createLegend(responses.map(({ model }) => model)),
        h("div.spacious", createDotPlot(rows, { ends: ["more negative", "more positive"] })),
        createHint("Each group's mean, with its 95% interval. The small dots are its words."),
      ),
      h("div.columns", responses.map(createSummary)),
      createNoteList(...responses),
    ];
  },
};

/** Parse "name: words" lines. An unnamed line is named after its first word; lines with the same name are merged. */
function parseGroups(text) {
  const groups = new Map();
  for (const line of splitLines(text)) {
    const [, label, list] = line.match(/^(?:([^:,]+):)?(.*)/s);
    const name = label?.trim() || splitWords(list)[0];
    groups.set(name, [...(groups.get(name) ?? []), ...splitWords(list)]);
  }
  return Object.fromEntries(groups);
}

async function getExample(page) {
  const common = await getSpellings(page);
  const isKnown = (entry) => common.has(entry) || common.has(entry.toLowerCase());
  const regions = Object.entries(REGIONS)
    .map(([name, words]) => [name, words.split(" ").filter(isKnown)])
    .filter(([, words]) => words.length >= 3);
  return regions.length >= 2
    ? regions
    : (await getRelatedGroups(page, 3, 6)).map((words, index) => [`Group ${index + 1}`, words]);
}
