// The URL hash holds the view state: #section/item, then /entry for an unfolded node, or ?kind=key
// for the scope of the rows.
// Only the pictures are inserted as markup, and their text was escaped when they were rendered.

const ZOOM_FACTOR = 1.4; // of one click on a zoom button
const MAX_SUGGESTIONS = 500; // bounds the size of the search box's datalist
const MIN_SLIDER_ITEMS = 4;

const data = JSON.parse(getById("data").textContent);
const reportIndex = await decompressJson(data.index);
const sections = reportIndex.sections.map((section) => ({
  ...section,
  lastIndex: 0,
  items: section.items.map(([title, note, entry, names, isHighlighted, key], index) => (
    { title, note, entry, names, isHighlighted, key, index }
  )),
}));
const findSection = (name) => sections.find((section) => section.name === name);
const [circuitSection, rowSection] = ["Circuit", "Rows"].map(findSection);
const nodeStore = new NodeStore(reportIndex.circuit, circuitSection.items.length);
const rowStore = new RowStore(reportIndex.rows, findSection("Constraints").items);
circuitSection.store = nodeStore;
circuitSection.items = circuitSection.items.concat(nodeStore.items);
for (const section of sections) {
  section.itemsByKey = new Map(section.items.map((item) => [item.key, item]).reverse());
  section.isSearchable = section === rowSection || section.items.some((item) => item.names.length);
  section.hasHighlights = section.items.some((item) => item.isHighlighted);
}
Object.assign(rowSection, { store: rowStore, items: rowStore.items });
const searchIndex = new SearchIndex(() => (
  sections.flatMap(({ items }) => items.flatMap((item) => item.names ?? []))
    .concat(rowStore.listAllNames())
));
const highlightFilter = getById("only-highlighted").firstElementChild;
const viewport = new Viewport(getById("canvas"));
const list = new VirtualList(getById("list"), createListRow);
const chunkCache = new Map();

const filterCache = new Map(); // by section, for the current search, scope and checkbox

let current = { scope: "" };
let currentSvg = null;
let matches = null; // the search's predicate on names

function formatHash(section, ...indices) {
  return `#${[section.name, ...indices].join("/")}`;
}

async function loadEntry(index) {
  const chunkIndex = Math.floor(index / data.chunkSize);
  if (!chunkCache.has(chunkIndex)) {
    const chunk = data.chunks[chunkIndex];
    chunkCache.set(chunkIndex, chunk ? decompressJson(chunk) : []);
  }
  return (await chunkCache.get(chunkIndex))[index % data.chunkSize];
}

const parseScope = (scope) => [...new URLSearchParams(scope)][0];

/** Return the hash of an item of the current section, within the current scope. */
function formatItemHash(item) {
  return formatHash(current.section, item.index) + (current.scope && `?${current.scope}`);
}

function filterItems(section) {
  if (filterCache.has(section)) return filterCache.get(section);
  let { items } = section;
  if (section === rowSection) {
    const scope = parseScope(current.scope);
    if (scope) items = items.filter(rowStore.createScopeFilter(...scope));
    if (matches) items = items.filter(rowStore.createSearchFilter(matches));
  } else if (matches && section.isSearchable) {
    items = items.filter((item) => item.names.some(matches));
  }
  if (highlightFilter.checked && section.hasHighlights) {
    items = items.filter((item) => item.isHighlighted);
  }
  filterCache.set(section, items);
  return items;
}

/** Return the hash of the item last shown in `section`, or of the first that passes the filters. */
function getSectionHash(section) {
  const items = filterItems(section);
  const item = items.find(({ index }) => index === section.lastIndex) ?? items[0];
  return formatHash(section, item?.index ?? 0);
}

function createCaption(item) {
  return [createElement("b", {}, item.title), createElement("span", {}, item.note)];
}

function createListRow(item) {
  return createElement("a", {
    href: formatItemHash(item),
    className: item.isHighlighted ? "highlighted" : "",
    title: `${item.title} ${item.note}`,
    ariaCurrent: item === current.item ? "true" : null,
  }, ...createCaption(item));
}

/** Tabs are updated in place, so that a focused tab keeps the focus. */
function renderTab(section) {
  const ariaCurrent = section === current.section ? "page" : null;
  Object.assign(section.tab, { href: getSectionHash(section), ariaCurrent });
  section.tab.replaceChildren(section.name);
  if (matches && section.isSearchable) {
    section.tab.append(createElement("mark", {}, filterItems(section).length));
  }
}

function renderNavigation() {
  const { section, item, unfoldedEntry } = current;
  const items = filterItems(section);
  const selectedIndex = items.indexOf(item);
  sections.forEach(renderTab);
  document.body.dataset.section = section.name;
  const hasList = section.items.length > 1 || section.isSearchable;
  document.querySelector("aside").hidden = getById("toolbar").hidden = !hasList;
  getById("only-highlighted").hidden = !section.hasHighlights;
  getById("scope").hidden = !current.scope;
  if (current.scope) {
    const target = formatTarget(...parseScope(current.scope));
    getById("scope").firstChild.textContent = `${formatCount(items.length, "row")} of ${target}.`;
  }
  getById("list-note").textContent = items.length ? section.note : "Nothing matches the search.";
  getById("heading").replaceChildren(...(item ? createCaption(item) : []));
  getById("previous").disabled = !findAdjacentItem(-1);
  getById("next").disabled = !findAdjacentItem(1);
  const hidden = items.length < MIN_SLIDER_ITEMS;
  Object.assign(getById("slider"), { max: items.length - 1, value: selectedIndex, hidden });
  Object.assign(getById("fold"), { hidden: !unfoldedEntry, href: formatHash(section, item?.index) });
  list.showItems(items, selectedIndex);
}

function renderEntry(entry) {
  const svg = (currentSvg = entry.svg);
  getById("figure").hidden = getById("zoom").hidden = !svg;
  renderDetails(entry);
  viewport.showSvg(svg ?? "");
  const foldedNodes = getById("canvas").querySelectorAll("[data-open]");
  for (const node of foldedNodes) node.tabIndex = 0;
  const [dashed, solid, highlighted] = getById("legend").children;
  dashed.hidden = solid.hidden = !svg?.includes("stroke-dasharray");
  highlighted.hidden = !getById("canvas").querySelector(".highlighted");
  getById("legend-folded").hidden = !foldedNodes.length;
  markSearchMatches();
}

function markSearchMatches() {
  for (const node of document.querySelectorAll("[data-name]")) {
    node.classList.toggle("search-match", Boolean(matches?.(node.dataset.name)));
  }
}

async function renderPage() {
  const [path, query] = location.hash.slice(1).split("?");
  const [name, index, unfoldedEntry] = path.split("/");
  const section = findSection(name) ?? sections[0];
  const scope = section === rowSection && parseScope(query) ? query : "";
  if (scope !== current.scope) filterCache.delete(rowSection);
  current.scope = scope;
  const item = section.items[Number(index)] ?? filterItems(section)[0] ?? section.items[0];
  const requested = (current = { section, item, unfoldedEntry, scope });
  section.lastIndex = item?.index ?? 0;
  renderNavigation();
  let entry = { text: section.note };
  if (item) entry = "entry" in item ? await loadEntry(item.entry) : section.store.buildEntry(item);
  if (unfoldedEntry) {
    const text = "This subgraph is beyond the node limit. Draw it with spnopt inspect --max-nodes N.";
    const subgraph = (await loadEntry(Number(unfoldedEntry))) ?? { svg: null, text, tables: [] };
    entry = { ...entry, ...subgraph };
  }
  if (requested !== current) return; // superseded while the entry was loading
  renderEntry(entry);
  const suffix = unfoldedEntry ? [unfoldedEntry] : [];
  document.body.dataset.shown = formatHash(section, section.lastIndex, ...suffix);
}
