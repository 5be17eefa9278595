import { getHueStyle } from "../charts.js";
import { createChips, createHint, createNoteList, createPanel, createQueryLink, createWord } from "../components.js";
import { h } from "../dom.js";
import { pickWord } from "../examples.js";
import { createCountField, createWordField } from "../form.js";
import { formatCount } from "../format.js";

export default {
  description: "A word's Brown cluster. Its bits are its path in a binary tree, so a shorter prefix has more words.",

  fields: async (page) => [
    createWordField(await pickWord(page, ["france"])),
    { name: "bits", label: "Bits", kind: "number", min: 1, optional: true, placeholder: "all" },
    createCountField(100, "Words"),
  ],

  async render(page, { word: query, bits, k }) {
    const response = await page.api.get("cluster", { word: query, k, bits: bits || null });
    const bitLinks = [...response.bits].map((bit, index) => {
      const [length, href] = [index + 1, page.with({ bits: index + 1 })];
      const current = length === response.prefix.length && "step";
      return h("a", { href, "aria-label": `Keep ${length} bits`, "aria-current": current }, bit);
    });
    const leaves = [...Map.groupBy(response.results, (member) => member.bits)].sort(([first], [second]) =>
      first.localeCompare(second),
    );
    const createLeaf = ([path, members], series) =>
      createPanel(
        null,
        h("p.legend", h("span", { style: getHueStyle(series) }, h("code", path))),
        createChips(members.map((member) => createQueryLink(page, member.word))),
      );
    return [
      h("p.sentence", createWord(response.word), " ", h("span.bits", bitLinks)),
      createHint(`Its cluster has ${formatCount(response.total, "other word")}. Click a bit to cut the path there.`),
      h("div.columns", leaves.map(createLeaf)),
      createNoteList(response),
    ];
  },
};
