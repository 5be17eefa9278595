import { createScoreChart, getHueStyle } from "../charts.js";
import { createHint, createNoteList, createPanel, createWord, createWordLink } from "../components.js";
import { h, setChildren } from "../dom.js";
import { getRelatedGroups, pickWord } from "../examples.js";
import { createCountField, createSwitchField, createWordField, splitWords } from "../form.js";
import { formatCount, formatInteger, formatPercent } from "../format.js";
import { Viewport } from "../map/viewport.js";

const NEIGHBOUR_COUNT = 12;

export default {
  description: "Words that are used alike lie together. Scroll or pinch to zoom, drag to pan, and click a word.",

  async fields(page) {
    const isSource = (source) => (values) => values.of === source;
    const exampleWords = [...new Set((await getRelatedGroups(page, 5, 6)).flat())].join(", ");
    return [
      createSwitchField("of", "Words", { frequent: "Most frequent", word: "Neighbourhood", words: "Chosen words" }),
      { name: "most", label: "How many", kind: "number", min: 1, max: 5000, value: 1000, when: isSource("frequent") },
      { ...createWordField(await pickWord(page)), when: isSource("word") },
      { ...createCountField(200, "Neighbours", 2000), when: isSource("word") },
      createSwitchField("method", "Method", { tsne: "t-SNE", pca: "PCA" }),
      { name: "clusters", label: "Clusters", kind: "number", min: 1, max: 100, optional: true, placeholder: "auto" },
      { name: "words", label: "Chosen words", kind: "text", value: exampleWords, when: isSource("words") },
    ];
  },

  async render(page, { of, most, word: centre, k, words, method, clusters }) {
    const source =
      of === "word"
        ? { word: centre, k: Number(k) }
        : of === "words"
          ? { words: splitWords(words) }
          : { most_frequent: Number(most) };
    const map = await page.api.post("map", { ...source, method, clusters: Number(clusters) || undefined });
    const varianceNote =
      map.explained && `The two axes show ${formatPercent(map.explained[0] + map.explained[1])} of the variance.`;
    return [
      createMapWithSidebar(page, map, of === "word"),
      createHint(
        `${formatCount(map.points.length, "word")}. `,
        varianceNote || "In t-SNE, only short distances are meaningful.",
        " Colours are clusters of the original vectors.",
      ),
      createNoteList(map),
    ];
  },
};

/** The map, with a sidebar that lists either the clusters or the selected word's neighbours. */
function createMapWithSidebar(page, map, hasCentre) {
  const points = map.points.map((point) => ({ ...point, series: point.cluster, isBold: hasCentre && point.chosen }));
  const indices = new Map(points.map((point, index) => [point.word, index]));
  const viewport = new Viewport(points, {
    description: `A map of ${formatCount(points.length, "word")}.`,
    onSelect: (point) => selectWord(point?.word),
    maxStretch: map.method === "tsne" ? 1.6 : 1,
  });
  const detail = h("div");
  let selectedWord;

  function showClusters(activeCluster) {
    const members = [...indices.values()].filter((index) => points[index].cluster === activeCluster);
    viewport.highlight(activeCluster == null ? null : members);
    for (const [cluster, button] of [...clusterButtons.children].entries()) {
      button.ariaPressed = String(cluster === activeCluster);
    }
    if (detail.contains(clusterButtons)) return;
    if (detail.contains(document.activeElement)) viewport.canvas.focus({ preventScroll: true });
    setChildren(detail, h("h2", "Clusters"), clusterButtons);
  }

  const clusterButtons = h(
    "div.cluster-list",
    map.clusters.map(({ words, size }, cluster) => {
      const onclick = ({ currentTarget }) => showClusters(currentTarget.ariaPressed === "true" ? null : cluster);
      return h(
        "button",
        { type: "button", style: getHueStyle(cluster), onclick },
        createWord(words.join(", ")),
        h("small", formatInteger(size)),
      );
    }),
  );

  async function selectWord(text) {
    selectedWord = text;
    if (text == null) return showClusters();
    const from = indices.get(text);
    viewport.highlight([from], from);
    const neighbours = await page.unloggedApi
      .post("neighbours", { word: text, k: NEIGHBOUR_COUNT, allow: [...indices.keys()] })
      .catch((error) => error);
    if (selectedWord !== text) return;
    const hits = (neighbours.results ?? []).filter((hit) => indices.has(hit.word));
    viewport.highlight([from, ...hits.map((hit) => indices.get(hit.word))], from);
    const createButton = (text) =>
      h("button.plain", { type: "button", onclick: () => focusWord(text) }, createWord(text));
    const chart = createScoreChart(hits, createButton, (hit) => points[indices.get(hit.word)].cluster);
    const hadFocus = detail.contains(document.activeElement);
    setChildren(
      detail,
      h("h3", createWordLink(page, text), h("button", { type: "button", onclick: () => selectWord() }, "Clear")),
      neighbours.results ? [h("h2", "Nearest on this map"), chart] : createHint(neighbours.message),
    );
    if (hadFocus) detail.querySelector("a").focus({ preventScroll: true });
  }

  function focusWord(text) {
    viewport.centreOn(indices.get(text));
    selectWord(text);
  }

  const onkeydown = ({ key, target }) => {
    const query = target.value.trim();
    if (key !== "Enter" || !query) return;
    const match =
      [query, query.toLowerCase()].find((spelling) => indices.has(spelling)) ??
      points.find((point) => point.word.startsWith(query))?.word;
    if (match) return focusWord(match);
    selectWord();
    detail.prepend(h("p.hint", { role: "alert" }, createWord(query), " is not on this map."));
  };
  const searchBox = h("input", {
    type: "search",
    placeholder: "Find on the map",
    "aria-label": "Find on the map",
    autocapitalize: "none",
    onkeydown,
  });
  searchBox.addEventListener("input", () => detail.querySelector("[role=alert]")?.remove());
  showClusters();
  return h(
    "div.split.with-sidebar",
    { onkeydown: ({ key }) => key === "Escape" && selectWord() },
    viewport.element,
    createPanel(null, searchBox, detail),
  );
}
