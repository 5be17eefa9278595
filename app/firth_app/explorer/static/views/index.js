// The views, in menu order. A view's module is ID.js, which is loaded on first use.

import { getOtherVersions } from "../versions.js";

const requireAbility = (ability) => (page) => page.hasAbility(ability);
const requirePeer = (ability) => (page) => page.hasAbility(ability) && getOtherVersions(page, ability).length > 0;
const isAligned = (page) =>
  page.model.algo === "aligned" && getOtherVersions(page, "dense").includes(page.model.options.target);

export const VIEW_GROUPS = {
  Model: [{ id: "card", title: "Model card", isAvailable: () => true }],
  Words: [
    { id: "neighbours", title: "Neighbours", isAvailable: requireAbility("vectors") },
    { id: "analogy", title: "Analogies", isAvailable: requireAbility("vectors") },
    { id: "map", title: "Map", isAvailable: requireAbility("vectors") },
    { id: "senses", title: "Senses", isAvailable: requireAbility("senses") },
    { id: "contexts", title: "Contexts", isAvailable: requireAbility("contexts") },
    { id: "explain", title: "Why alike?", isAvailable: requireAbility("explain") },
    { id: "cluster", title: "Clusters", isAvailable: requireAbility("clusters") },
  ],
  Text: [
    { id: "documents", title: "Documents", isAvailable: requireAbility("documents") },
    { id: "fill", title: "Fill the blank", isAvailable: requireAbility("fill") },
    { id: "probability", title: "Probability", isAvailable: requireAbility("probability") },
    { id: "in-context", title: "In context", isAvailable: requireAbility("in-context") },
  ],
  Bias: [
    { id: "axis", title: "Axis", isAvailable: requireAbility("dense") },
    { id: "weat", title: "Association test", isAvailable: requireAbility("dense") },
    { id: "sentiment", title: "Sentiment", isAvailable: requireAbility("dense") },
    { id: "audit", title: "Before and after", isAvailable: requireAbility("dense") },
  ],
  Compare: [
    { id: "changes", title: "What changed", isAvailable: requirePeer("vectors") },
    { id: "side-by-side", title: "Side by side", isAvailable: requirePeer("vectors") },
    { id: "path", title: "Through time", isAvailable: requirePeer("dense") },
    { id: "translate", title: "Across spaces", isAvailable: isAligned },
  ],
};

/** Return the view `id` if the model supports it, or else its first supported view other than the card, if any. */
export function resolveView(id, page) {
  const views = Object.values(VIEW_GROUPS)
    .flat()
    .filter((view) => view.isAvailable(page));
  return views.find((view) => view.id === id) ?? views[1] ?? views[0];
}

/** Resolve to the default export of a view's module. */
export const loadView = async (view) => (await import(`./${view.id}.js`)).default;
