// The handlers of the keyboard, the search box and the buttons. This script runs last.

function findAdjacentItem(direction) {
  const items = filterItems(current.section);
  return direction > 0
    ? items.find((item) => item.index > current.item.index)
    : items.findLast((item) => item.index < current.item.index);
}

/** Navigate within the current section, without adding a history entry. */
function selectItem(item) {
  if (item) location.replace(formatItemHash(item));
}

function updateFilters() {
  matches = searchIndex.createMatcher(getById("search").value);
  filterCache.clear();
}

/** A link's target may not pass the filters, so following a link resets them. */
function resetFilters() {
  getById("search").value = "";
  highlightFilter.checked = false;
  updateFilters();
  renderNavigation();
}

function onFilterChange() {
  updateFilters();
  const items = filterItems(current.section);
  if (!items.includes(current.item)) selectItem(items[0]);
  renderNavigation();
  markSearchMatches();
}

/** Unfold a folded node. Any other node of a circuit opens by the id in its first line. */
function openNode(event) {
  const node = event.target.closest(".node");
  if (node?.dataset.open) {
    location.hash = formatHash(current.section, current.item.index, node.dataset.open);
  } else if (node && current.section === circuitSection) {
    const id = /#(-?\d+)$/.exec(node.querySelector("text").textContent)?.[1];
    const item = circuitSection.itemsByKey.get(Number(id));
    if (!item) return;
    resetFilters();
    location.hash = formatHash(circuitSection, item.index);
  }
}

/** Open the first section with a match, starting with the current one. */
function submitSearch() {
  const candidates = [current.section, findSection("Diagrams"), rowSection, ...sections];
  const section = candidates.find((each) => each.isSearchable && filterItems(each).length);
  if (!section) return;
  location.hash = getSectionHash(section);
  getById("search").blur();
}

function onKeyDown(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.target === getById("search")) return event.key === "Enter" && submitSearch();
  if (event.key === "Enter") return openNode(event);
  const moveVertically = (direction) => {
    if (event.target === getById("list")) return () => selectItem(findAdjacentItem(direction));
    return event.target.matches("table a") && (() => focusAdjacentLink(event.target, direction));
  };
  const action = {
    ArrowLeft: () => selectItem(findAdjacentItem(-1)),
    ArrowRight: () => selectItem(findAdjacentItem(1)),
    ArrowUp: moveVertically(-1),
    ArrowDown: moveVertically(1),
    Home: () => selectItem(filterItems(current.section)[0]),
    End: () => selectItem(filterItems(current.section).at(-1)),
    "/": () => getById("search").select(),
  }[event.key];
  if (action) {
    event.preventDefault();
    action();
  }
}

function savePicture() {
  const href = URL.createObjectURL(new Blob([currentSvg], { type: "image/svg+xml" }));
  createElement("a", { href, download: `${current.item.title}.svg` }).click();
  URL.revokeObjectURL(href);
}

for (const section of sections) getById("tabs").append((section.tab = createElement("a", {})));
const suggestions = findSection("Diagrams").items.slice(0, MAX_SUGGESTIONS);
getById("names").append(...suggestions.map((item) => new Option("", item.title)));
getById("search").oninput = highlightFilter.onchange = onFilterChange;
getById("previous").onclick = () => selectItem(findAdjacentItem(-1));
getById("next").onclick = () => selectItem(findAdjacentItem(1));
getById("slider").oninput = (event) => selectItem(filterItems(current.section)[event.target.value]);
getById("zoom-in").onclick = () => viewport.zoom(ZOOM_FACTOR);
getById("zoom-out").onclick = () => viewport.zoom(1 / ZOOM_FACTOR);
getById("fit").onclick = () => viewport.fitImage();
getById("save").onclick = savePicture;
getById("canvas").onclick = (event) => viewport.hasDragged || openNode(event);
getById("details").onclick = (event) => {
  if (event.target.closest("a")) resetFilters();
};
addEventListener("keydown", onKeyDown);
addEventListener("hashchange", renderPage);
renderPage();
