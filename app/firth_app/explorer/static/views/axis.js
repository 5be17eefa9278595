import { createDotPlot, createLegend } from "../charts.js";
import { createHint, createNoteList, createPanel, createWordLink } from "../components.js";
import { h } from "../dom.js";
import { filterKnown, getContentWords, getRelatedGroups } from "../examples.js";
import { splitWords } from "../form.js";
import { formatSigned } from "../format.js";
import { createBaselineField, queryVersions } from "../versions.js";

const PAIRS = [
  ["she", "he"],
  ["her", "his"],
  ["woman", "man"],
  ["women", "men"],
  ["ella", "él"],
  ["mujer", "hombre"],
];
const OCCUPATIONS =
  `nurse teacher worker secretary engineer doctor lawyer scientist soldier farmer judge officer commander
  artist writer singer dancer pilot mechanic driver manager senator clerk librarian carpenter`.split(/\s+/);
const MAX_GROUP_NAME_LENGTH = 90;

export default {
  description: "Define an axis by pairs of opposite words, and see which way other words lean.",

  async fields(page) {
    const [left, right, words] = await getExample(page);
    return [
      { name: "left", label: "One end", kind: "line", value: left.join(", ") },
      { name: "right", label: "The other end, in the same order", kind: "line", value: right.join(", ") },
      await createBaselineField(page),
      { name: "words", label: "Words to place", kind: "text", value: words.join(", ") },
    ];
  },

  async render(page, { left, right, words, beside }) {
    const ends = [left, right].map((end) => splitWords(end).join(", ").slice(0, MAX_GROUP_NAME_LENGTH));
    const groups = { [ends[0]]: splitWords(left), [ends[1]]: splitWords(right) };
    const body = { groups, words: splitWords(words) };
    const responses = await queryVersions(page, beside, (api) => api.post("bias/projection", body));
    const projections = responses.map(
      ({ results }) =>
        new Map(results.map(({ word, group, strength }) => [word, group === ends[0] ? -strength : strength])),
    );
    const rows = [...projections[0]]
      .sort((first, second) => first[1] - second[1])
      .map(([word]) => {
        const marks = projections
          .map((projection, series) => ({ value: projection.get(word), series }))
          .filter(({ value }) => value != null);
        const text = marks.map(({ value }) => h("span", formatSigned(value)));
        return { label: createWordLink(page, word), marks, text };
      });
    return [
      createPanel(
        null,
        createLegend(responses.map((response) => response.model)),
        createDotPlot(rows, { ends, symmetric: true }),
        createHint("Each word's cosine with the axis."),
      ),
      createNoteList(...responses),
    ];
  },
};

/** Resolve to gender pairs and occupations if the model has them, or else to an axis between two of its words. */
async function getExample(page) {
  const [usable, occupations] = [await filterKnown(page, PAIRS.flat()), await filterKnown(page, OCCUPATIONS)];
  const pairs = PAIRS.filter((pair) => pair.every((word) => usable.includes(word)));
  if (!pairs.length) {
    const [first, second] = await getRelatedGroups(page, 2, 8);
    return [[first[0]], [second[0]], [...first, ...second]];
  }
  const words = occupations.length >= 4 ? occupations : await getContentWords(page, 15);
  return [pairs.map((pair) => pair[0]), pairs.map((pair) => pair[1]), words];
}
