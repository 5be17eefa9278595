// Selection of other versions to compare with the selected one.

import { createSwitchField } from "./form.js";

/** Return each other version, as NAME@NUMBER, of the models that have `ability`. */
export const getOtherVersions = (page, ability) =>
  page.models
    .filter((model) => model.abilities.includes(ability))
    .flatMap((model) => model.versions.toReversed().map((number) => `${model.id}@${number}`))
    .filter((ref) => ref !== page.model.model);

/** Resolve to a version's description, or to null if it was removed or cannot be opened. */
export async function describeVersion(page, ref) {
  try {
    return await page.unloggedApi.forVersion(ref).get("");
  } catch (error) {
    if ([404, 503].includes(error.fields?.status)) return null;
    throw error;
  }
}

/** Resolve to the selected version's debiasing parent or debiased child, or to "" if it has neither. */
const getDebiasCounterpart = (page) =>
  page.memoize("debias counterpart", async () => {
    const { algo, parent, digest } = page.model;
    if (algo === "debiased") return getOtherVersions(page, "dense").includes(parent?.ref) ? parent.ref : "";
    const debiased = page.models.filter((model) => model.algo === "debiased");
    const descriptions = await Promise.all(debiased.map((model) => describeVersion(page, model.model)));
    return descriptions.find((description) => description?.parent?.digest === digest)?.model ?? "";
  });

/** A form field for a second version, which defaults to the debiasing parent or child. */
export const createBaselineField = async (page) => ({
  name: "beside",
  label: "Beside",
  kind: "select",
  options: [["", "nothing"], ...getOtherVersions(page, "dense").map((ref) => [ref, ref])],
  value: await getDebiasCounterpart(page),
});

/** Call `sendQuery` for the selected version and for `beside`, if given. A parent precedes its child. */
export function queryVersions(page, beside, sendQuery) {
  const apis = beside ? [page.api, page.api.forVersion(beside)] : [page.api];
  return Promise.all((beside === page.model.parent?.ref ? apis.toReversed() : apis).map(sendQuery));
}

const getName = (ref) => ref.split("@")[0];

function getCommonPrefixLength(first, second) {
  const index = [...first].findIndex((letter, position) => letter !== second[position]);
  return index < 0 ? first.length : index;
}

/** Return the default version to compare with, and whether it precedes the selected one. */
function getDefaultPeer(page, ability) {
  const { model, parent, algo } = page.model;
  const others = getOtherVersions(page, ability);
  const getNumber = (ref) => Number(ref.split("@")[1]);
  const siblings = others.filter((ref) => getName(ref) === getName(model));
  const earlier = others.includes(parent?.ref) ? parent.ref : siblings.find((ref) => getNumber(ref) < getNumber(model));
  if (earlier) return { ref: earlier, isEarlier: true };
  const getAffinity = (ref) => {
    const other = page.models.find((item) => item.id === getName(ref));
    // The name outweighs the algorithm: news-late is paired with news-early, not with news-lsa.
    const prefixLength = getCommonPrefixLength(getName(model), other.id);
    const nameScore = prefixLength > 2 ? 3 + prefixLength / 100 : 0;
    const algoScore = { [algo]: 1, debiased: -1 }[other.algo] ?? 0;
    return nameScore + algoScore - Math.abs(Math.log(other.words / page.model.words)) / 10_000;
  };
  const ref = siblings.at(-1) ?? others.toSorted((first, second) => getAffinity(second) - getAffinity(first))[0];
  return { ref, isEarlier: !siblings.length && compareNames(ref, model) < 0 };
}

const compareNames = (first, second) => getName(first).localeCompare(getName(second), "en", { numeric: true });

/**
 * Return the default series for a path: the selected model's versions, or else models with the same prefix (news-1990,
 * news-2000), or else the selected version and its default peer.
 */
export function getDefaultSeries(page, maxLength) {
  const { model, versions, algo } = page.model;
  if (versions.length > 1) return versions.slice(-maxLength).map((number) => `${getName(model)}@${number}`);
  const prefix = `${getName(model).replace(/-[^-]*$/, "")}-`;
  const family = page.models.filter((item) => item.id.startsWith(prefix) && item.algo === algo).map((item) => item.id);
  if (family.length > 1 && algo !== "debiased") return family.sort(compareNames).slice(-maxLength);
  const { ref, isEarlier } = getDefaultPeer(page, "dense");
  return isEarlier ? [ref, model] : [model, ref];
}

/** Form fields for the version to compare with, and its order. */
export function createPairFields(page) {
  const { ref, isEarlier } = getDefaultPeer(page, "vectors");
  const options = getOtherVersions(page, "vectors").map((other) => [other, other]);
  return [
    { name: "with", label: "Compare with", kind: "select", options, value: ref },
    createSwitchField("as", "which comes", { before: "before", after: "after" }, isEarlier ? "before" : "after"),
  ];
}

/** Return [earlier, later], given the values of `createPairFields`. */
export const getPair = (page, values) =>
  values.as === "before" ? [values.with, page.model.model] : [page.model.model, values.with];
