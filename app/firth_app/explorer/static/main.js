// The router, which renders the view that the URL fragment names.
//
// A view has an entry in views/index.js, and a module whose default export has:
// - description: the text below the heading
// - fields(page): returns the form's fields, with example values
// - render(page, values): returns the elements below the form

import { Api } from "./api.js";
import { h, setChildren } from "./dom.js";
import { Form } from "./form.js";
import { createCurlCommands, initLayout, showModelSelector, showNavigation } from "./layout.js";
import { createApiKeyPrompt, createEmptyStoreMessage, createErrorMessage } from "./messages.js";
import { buildHash, getRoute, navigate } from "./url-state.js";
import { loadView, resolveView } from "./views/index.js";

const main = document.querySelector("main");
const getArea = (id) => document.getElementById(id);
const [heading, formArea, resultArea, commandArea] = ["heading", "query", "results", "commands"].map(getArea);

let controller = new AbortController();
let openModel = null; // The selected model, with its cached examples.
let activeForm = null; // The displayed form, with its view.

async function handleRoute() {
  controller.abort();
  controller = new AbortController();
  const { signal } = controller;
  // Throws after a newer navigation, so that a stale response cannot modify the page.
  const awaitUnlessAborted = async (promise) => {
    const result = await promise;
    signal.throwIfAborted();
    return result;
  };
  const log = [];
  main.ariaBusy = "true";
  try {
    await showView(awaitUnlessAborted, { signal, log });
    getArea("status").textContent = `${document.title}: ready`;
  } catch (error) {
    if (signal.aborted) return;
    if (error.fields?.status === 401) {
      openModel = null;
      showMessage(createApiKeyPrompt(handleRoute));
      resultArea.querySelector("input").focus();
    } else if (openModel) showResults(createErrorMessage(error, activeForm?.form));
    else showMessage(createErrorMessage(error));
  }
  setChildren(commandArea, createCurlCommands(log, commandArea.querySelector("details")?.open));
  main.ariaBusy = "false";
}

async function showView(awaitUnlessAborted, requestOptions) {
  const { view: id, params } = getRoute();
  if (!openModel || openModel.ref !== params.model) {
    openModel = activeForm = null;
    setChildren(formArea);
    const listing = await awaitUnlessAborted(new Api(null).get(""));
    const ref =
      params.model || (listing.data.find((model) => model.abilities.includes("dense")) ?? listing.data[0])?.id;
    showModelSelector(listing, ref);
    if (!ref) return showMessage(createEmptyStoreMessage(listing.unavailable));
    const model = await awaitUnlessAborted(new Api(ref).get(""));
    showModelSelector(listing, ref, model);
    openModel = { ref, model, models: listing.data, cache: new Map() };
  }
  const page = createPage(openModel, requestOptions);
  const view = resolveView(id, page);
  if (view.id !== id || !params.model) {
    history.replaceState(null, "", page.link(view.id, view.id === id ? params : {}));
    return showView(awaitUnlessAborted, requestOptions);
  }
  document.title = `${view.title} · ${page.model.model} · Firth`;
  showNavigation(page, view);
  const module = await awaitUnlessAborted(loadView(view));
  if (activeForm?.view !== view) {
    activeForm = null;
    setChildren(heading, h("h1", view.title), h("p", module.description));
    setChildren(formArea);
    showResults();
    const fields = await awaitUnlessAborted(page.memoize(view, () => module.fields?.(page) ?? []));
    activeForm = { view, form: new Form(fields, page.unloggedApi, (values) => navigate(page.link(view.id, values))) };
    setChildren(formArea, fields.length > 0 && activeForm.form.element);
  }
  const values = activeForm.form.set(params);
  page.with = (changes) => page.link(view.id, { ...values, ...changes });
  showResults(await awaitUnlessAborted(module.render(page, values)));
}

/**
 * Create the `page` argument of views. Its requests use a pinned version, so that a result cannot mix two versions when
 * an alias moves.
 */
function createPage({ ref, model, models, cache }, requestOptions) {
  return {
    model,
    models,
    api: new Api(model.model, requestOptions),
    unloggedApi: new Api(model.model), // For examples and hints, which the curl commands omit.
    hasAbility: (ability) => model.abilities.includes(ability),
    link: (view, params = {}) => buildHash(view, { model: ref, ...params }),
    memoize(name, compute) {
      if (!cache.has(name)) {
        cache.set(name, Promise.resolve(compute()));
        cache.get(name).catch(() => cache.delete(name));
      }
      return cache.get(name);
    },
  };
}

function showResults(...content) {
  const hadFocus = resultArea.contains(document.activeElement);
  setChildren(resultArea, content);
  if (hadFocus) resultArea.focus({ preventScroll: true });
  if (resultArea.getBoundingClientRect().top < 0) main.scrollIntoView();
}

function showMessage(content) {
  activeForm = null;
  document.title = "Firth";
  for (const element of [heading, formArea, document.querySelector("nav")]) setChildren(element);
  showResults(content);
}

initLayout();
addEventListener("hashchange", handleRoute);
handleRoute();
