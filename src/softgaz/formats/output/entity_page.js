"use strict";
// Rows are rendered a page at a time, so that a table of any size stays responsive.
const PAGE_SIZE = 200;
const MAX_VARIANTS = 8;
const MAX_NEIGHBORS = 20;
const MAX_MARKERS = 1000;
const MAX_CELL_CHARACTERS = 32000;
const MIN_MAP_WIDTH = 200; // tenths of a degree
const HEADERS = {
  name: "Name",
  type: "Type",
  mentions: "Mentions",
  documents: "Documents",
  variants: "Variants",
  country: "Country",
  id: "Link",
};
const COUNT_COLUMNS = ["mentions", "documents"];

const getElement = (id) => document.getElementById(id);
const { entities, documents, sectionDocuments, keptColumns, csvColumns, outlines } = JSON.parse(
  getElement("data").textContent,
);
const form = getElement("filters");
const collator = new Intl.Collator();
let state = new URLSearchParams();
let matches = [];
let shownCount = 0;

// Hooked and barred letters have no decomposition.
const LETTER_BASES = Object.fromEntries(
  [..."ɓɗɖđðƙƴŋɲɛǝəɔøƒʋɣłħıɨʉ"].map((letter, i) => [letter, "bddddkynneeeoofvglhiiu"[i]]),
);
const foldText = (text) =>
  text
    .toLowerCase()
    .normalize("NFKD")
    .replace(/[\p{Mn}\p{Cf}'’‘ʼʻ`´′]/gu, "")
    .replace(/[^\0-\x7f]/g, (letter) => LETTER_BASES[letter] ?? letter);
const searchKeys = entities.map((e) =>
  foldText([e.name, e.romanized ?? "", ...e.variants].join("\n")),
);

function createElement(name, properties, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

function createSvgElement(name, attributes, ...children) {
  const element = document.createElementNS(getElement("map").namespaceURI, name);
  for (const attribute of Object.entries(attributes)) element.setAttribute(...attribute);
  element.append(...children);
  return element;
}

const isolate = (text) => createElement("bdi", {}, text);
const joinNodes = (nodes) => nodes.flatMap((node) => [", ", node]).slice(1);
const listDocuments = (row) => [...new Set(row.sections.map((index) => sectionDocuments[index]))];

// The state is in the address, so that it survives Back and a reload.
function navigate(changes, replace = false) {
  const next = new URLSearchParams(state);
  for (const [key, value] of Object.entries(changes)) {
    if (value) next.set(key, value);
    else next.delete(key);
  }
  history[replace ? "replaceState" : "pushState"](null, "", `#${next}`);
  render();
}

function buildDocumentFilter() {
  const selected = keptColumns
    .map((_, index) => [index + 1, state.get(`column${index}`)])
    .filter(([, value]) => value);
  if (!selected.length) return null;
  return documents.map((values) => selected.every(([index, value]) => values[index] === value));
}

function filterRows() {
  const words = foldText(state.get("search") ?? "").split(/\s+/);
  const [type, key] = [state.get("type"), state.get("key")];
  const isSelected = buildDocumentFilter();
  const rows = entities.filter(
    (e, i) =>
      (!type || e.type === type) &&
      (!key || e.key === key) &&
      words.every((word) => searchKeys[i].includes(word)),
  );
  if (!isSelected) return rows;
  return rows.flatMap((entity) => {
    const sections = entity.sections.filter((index) => isSelected[sectionDocuments[index]]);
    if (!sections.length) return [];
    const examples = entity.examples.filter(([index]) => isSelected[index]);
    const documents = listDocuments({ sections }).length;
    return { ...entity, sections, examples, mentions: sections.length, documents };
  });
}

function getSortOrder() {
  const column = state.get("sort") in HEADERS ? state.get("sort") : "mentions";
  return [column, COUNT_COLUMNS.includes(column) !== state.has("reverse")];
}

function sortRows(rows) {
  const [column, isDescending] = getSortOrder();
  const sign = isDescending ? -1 : 1;
  const compare = COUNT_COLUMNS.includes(column)
    ? (a, b) => a - b
    : (a, b) => collator.compare(String(a), String(b));
  const [filled, empty] = [rows.filter((row) => row[column]), rows.filter((row) => !row[column])];
  for (const header of getElement("headers").children) {
    const order = isDescending ? "descending" : "ascending";
    header.ariaSort = header.className === column ? order : null;
  }
  return filled.sort((a, b) => sign * compare(a[column], b[column])).concat(empty);
}

function findNeighbors(row) {
  const sections = new Set(row.sections);
  const countShared = (entity) =>
    entity.sections.filter((index, i, all) => index !== all[i - 1] && sections.has(index)).length;
  return entities
    .map((entity) => [entity, entity.key === row.key ? 0 : countShared(entity)])
    .filter(([, count]) => count)
    .sort((a, b) => b[1] - a[1])
    .slice(0, MAX_NEIGHBORS);
}

const showEntity = (entity) => navigate({ key: entity.key, search: "", type: "" });

function renderDetails(row) {
  const neighbors = findNeighbors(row).map(([entity, count]) =>
    createElement("button", { onclick: () => showEntity(entity) }, isolate(entity.name), ` (${count})`),
  );
  const ids = listDocuments(row).map((index) => `\u2068${documents[index][0]}\u2069`);
  const cell = createElement(
    "td",
    { colSpan: Object.keys(HEADERS).length },
    createElement("h3", {}, "Appears with"),
    createElement("p", { className: "neighbors" }, ...joinNodes(neighbors)),
    createElement("h3", {}, "Documents"),
    createElement("p", { className: "document-ids", tabIndex: 0 }, ids.join(", ")),
    createElement("h3", {}, `${row.examples.length} of ${row.mentions} mentions`),
  );
  for (const [index, before, text, after, dir] of row.examples) {
    const mark = createElement("mark", {}, isolate(text));
    cell.append(
      createElement("small", {}, isolate(documents[index].filter(Boolean).join(" · "))),
      createElement("p", { dir, className: "sentence" }, before, mark, after),
    );
  }
  return createElement("tr", { className: "details" }, cell);
}

function renderRow(row) {
  const toggle = createElement("button", { ariaExpanded: "false" }, isolate(row.name));
  const variants = row.variants.length > MAX_VARIANTS ? [...row.variants.slice(0, MAX_VARIANTS), "…"] : row.variants;
  const label = row.id ?? row.url ?? "";
  const contents = {
    name: [toggle],
    type: [row.type],
    mentions: [row.mentions.toLocaleString("en")],
    documents: [row.documents.toLocaleString("en")],
    variants: joinNodes(variants.map(isolate)),
    country: [row.country ?? ""],
    id: [/^https?:\/\//.test(row.url) ? createElement("a", { href: row.url, rel: "noreferrer" }, label) : label],
  };
  const cells = Object.entries(contents).map(([className, children]) =>
    createElement("td", { className }, ...children),
  );
  const element = createElement("tr", { className: "entity" }, ...cells);
  element.addEventListener("click", (event) => {
    if (event.target.closest("a")) return;
    const isOpen = toggle.ariaExpanded === "true";
    if (isOpen) element.nextSibling.remove();
    else element.after(renderDetails(row));
    toggle.ariaExpanded = String(!isOpen);
  });
  return element;
}

// The projection is equirectangular, in tenths of a degree, and the view fits the places.
function renderMap() {
  const places = matches
    .filter((row) => row.latitude !== null && row.longitude !== null)
    .sort((a, b) => b.mentions - a.mentions)
    .slice(0, MAX_MARKERS);
  getElement("places").hidden = !places.length;
  if (!places.length || !getElement("places").open) return;
  const [xs, ys] = [places.map((p) => 10 * p.longitude), places.map((p) => -10 * p.latitude)];
  const [[left, right], [top, bottom]] = [xs, ys].map((v) => [Math.min(...v), Math.max(...v)]);
  const width = 1.15 * Math.max(MIN_MAP_WIDTH, right - left, 2 * (bottom - top));
  const view = [(left + right - width) / 2, (top + bottom - width / 2) / 2, width, width / 2];
  getElement("map").setAttribute("viewBox", view.join(" "));
  const markers = places.map((place, index) => {
    const r = width * (0.003 + 0.017 * Math.sqrt(place.mentions / places[0].mentions));
    const title = createSvgElement("title", {}, `${place.name}: ${place.mentions}`);
    const marker = createSvgElement("circle", { cx: xs[index], cy: ys[index], r }, title);
    return Object.assign(marker, { onclick: () => showEntity(place) });
  });
  getElement("markers").replaceChildren(...markers);
}

function showMore() {
  getElement("rows").append(...matches.slice(shownCount, (shownCount += PAGE_SIZE)).map(renderRow));
  getElement("more").hidden = shownCount >= matches.length;
}

function render() {
  state = new URLSearchParams(location.hash.slice(1));
  for (const control of form.elements) {
    const value = state.get(control.name) ?? "";
    if (control.value !== value) control.value = value;
  }
  matches = sortRows(filterRows());
  getElement("count").textContent = `${matches.length} of ${entities.length} entities`;
  getElement("all").hidden = !state.has("key");
  getElement("rows").replaceChildren();
  shownCount = 0;
  showMore();
  renderMap();
  if (state.has("key")) getElement("rows").firstChild?.click();
}

function formatCell(value) {
  let text = Array.isArray(value) ? value.join("; ") : (value ?? "");
  if (typeof text !== "string") return text;
  if (text.length > MAX_CELL_CHARACTERS) text = `${text.slice(0, text.lastIndexOf("; ", MAX_CELL_CHARACTERS))}; …`;
  return `"${text.replace(/^(?=\s*[=+@-]|[\t\r])/, "'").replaceAll('"', '""')}"`;
}

function exportCsv() {
  const rows = matches.map((row) => {
    const record = { ...row, found_in: listDocuments(row).map((index) => documents[index][0]) };
    return csvColumns.map((column) => formatCell(record[column]));
  });
  const text = `\ufeff${[csvColumns, ...rows].join("\r\n")}\r\n`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  createElement("a", { href, download: "entities.csv" }).click();
}

function addOptions(select, values) {
  for (const value of [...new Set(values)].filter(Boolean).sort(collator.compare)) {
    select.append(createElement("option", { value }, value));
  }
}

addOptions(form.elements.type, entities.map((entity) => entity.type));
keptColumns.forEach((column, index) => {
  const option = createElement("option", { value: "" }, `Any ${column}`);
  const select = createElement("select", { name: `column${index}`, ariaLabel: column }, option);
  addOptions(select, documents.map((values) => values[index + 1]));
  form.append(select);
});
for (const [className, label] of Object.entries(HEADERS)) {
  const onclick = () => {
    const isReversed = getSortOrder()[0] === className && !state.has("reverse");
    navigate({ sort: className, reverse: isReversed ? "1" : "" });
  };
  getElement("headers").append(createElement("th", { className }, createElement("button", { onclick }, label)));
}
const rings = outlines.map((ring) => `M${ring.map((v, i) => (i % 2 ? -v : v)).join(" ")}Z`);
getElement("outlines").setAttribute("d", rings.join(""));
form.addEventListener("input", ({ target: { name, value } }) =>
  navigate({ [name]: value, key: "" }, name === "search" && state.has("search")),
);
form.addEventListener("submit", (event) => event.preventDefault());
getElement("all").addEventListener("click", () => navigate({ key: "" }));
getElement("more").addEventListener("click", showMore);
getElement("export").addEventListener("click", exportCsv);
getElement("places").addEventListener("toggle", renderMap);
addEventListener("popstate", render);
render();
