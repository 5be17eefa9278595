// The layout around every view: model selector, navigation, theme and curl commands.

import { apiKey, formatCurl } from "./api.js";
import { createCommandBlock } from "./components.js";
import { h, setChildren } from "./dom.js";
import { formatCompact } from "./format.js";
import { buildHash, getRoute, navigate } from "./url-state.js";
import { VIEW_GROUPS } from "./views/index.js";

const THEME_KEY = "firth.theme";
const getElement = (id) => document.getElementById(id);

/** Apply the theme, and register the header buttons and the "/" shortcut. */
export function initLayout() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const getSystemTheme = () => (system.matches ? "dark" : "light");
  const getNextTheme = () => (document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  const applyTheme = () => {
    document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? getSystemTheme();
    getElement("theme").textContent = getNextTheme() === "dark" ? "Dark" : "Light";
    dispatchEvent(new Event("themechange"));
  };
  system.addEventListener("change", applyTheme);
  applyTheme();
  getElement("theme").onclick = () => {
    if (getNextTheme() === getSystemTheme()) localStorage.removeItem(THEME_KEY);
    else localStorage.setItem(THEME_KEY, getNextTheme());
    applyTheme();
  };
  getElement("skip").onclick = () => document.querySelector("main").focus();
  getElement("clear-key").onclick = () => {
    apiKey.clear();
    location.reload();
  };
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, textarea, select")) return;
    event.preventDefault();
    const field = document.querySelector("main label:not([hidden]) :is(input[type=text], textarea)");
    field?.focus();
    field?.select();
  });
}

/** Render the model and version selectors. `model` is the description of `ref`, once it has loaded. */
export function showModelSelector(listing, ref = "", model) {
  const [name, version] = ref.split("@");
  const summary = listing.data.find((item) => item.id === name);
  const selectModel = (model) => navigate(buildHash(getRoute().view, { ...getRoute().params, model }));
  const select = (label, onchange, ...options) =>
    h("label", h("span", label), h("select", { name: label, onchange }, options));
  const models = select(
    "Model",
    (event) => selectModel(event.target.value),
    !summary && h("option", { selected: true, disabled: true }, "Choose…"),
    listing.data.map(({ id }) => h("option", { value: id, selected: id === name }, id)),
    Object.entries(listing.unavailable).map(([id]) => h("option", { value: id }, `${id} (unavailable)`)),
  );
  const getAliases = (number) => Object.keys(summary.aliases).filter((alias) => summary.aliases[alias] === number);
  const selectedNumber = Number(model?.model.split("@")[1] ?? version);
  const versions =
    summary &&
    select(
      "Version",
      (event) => selectModel(`${name}@${event.target.value}`),
      summary.versions
        .toReversed()
        .map((value) =>
          h("option", { value, selected: value === selectedNumber }, [value, ...getAliases(value)].join(" · ")),
        ),
    );
  const details =
    model && `${model.algo} · ${formatCompact(model.words)} words${model.dim ? ` × ${formatCompact(model.dim)}` : ""}`;
  replaceKeepingFocus(getElement("model-selector"), "name", ref && [models, versions, h("p", details)]);
  getElement("clear-key").hidden = !apiKey.get();
}

/** Render links to the views that the model supports, and scroll `activeView` into the centre. */
export function showNavigation(page, activeView) {
  const nav = document.querySelector("nav");
  const groups = Object.entries(VIEW_GROUPS).map(([title, views]) => {
    const links = views
      .filter((view) => view.isAvailable(page))
      .map((view) => h("a", { href: page.link(view.id), "aria-current": view === activeView && "page" }, view.title));
    return links.length > 0 && h("div", { role: "group", "aria-label": title }, h("span", title), links);
  });
  replaceKeepingFocus(nav, "href", groups);
  const link = nav.querySelector("[aria-current]");
  nav.scrollLeft = link.offsetLeft - (nav.clientWidth - link.offsetWidth) / 2;
}

/** Replace the children of `parent`, and move the focus to the new element with the same `attribute` value. */
function replaceKeepingFocus(parent, attribute, children) {
  const value = parent.contains(document.activeElement) && document.activeElement.getAttribute(attribute);
  setChildren(parent, children);
  [...parent.querySelectorAll(`[${attribute}]`)].find((item) => item.getAttribute(attribute) === value)?.focus();
}

/** A collapsible list of the curl commands for `requests`. */
export function createCurlCommands(requests, open) {
  return (
    requests.length > 0 &&
    h("details", { open }, h("summary", "The same with curl"), requests.map(formatCurl).map(createCommandBlock))
  );
}
