// The links and tables under a picture.
// A cell is text, {href, label} or {link: [kind, key, label]}.

const MAX_SCOPE_ROWS = 40; // in the table of an item's rows; its link lists all of them
const LINK_TARGETS = {
  constraint: { sectionName: "Constraints", prefix: "constraint " },
  node: { sectionName: "Circuit", prefix: "circuit node #" },
  diagram: { sectionName: "Diagrams", prefix: "diagram of " },
  step: { sectionName: "Elimination", prefix: "step " },
  column: { prefix: "column " },
};

const formatTarget = (kind, key) => `${LINK_TARGETS[kind]?.prefix ?? ""}${key}`;

/** Return a link to an item, or only its label if the report's limits exclude the item. */
function createLink([kind, key, label]) {
  const section = findSection(LINK_TARGETS[kind].sectionName);
  const item = section.itemsByKey.get(key);
  const text = label || formatTarget(kind, key);
  if (!item) return createElement("span", { title: "Not listed in this report" }, text);
  const href = formatHash(section, item.index);
  return createElement("a", { href, className: `to-${kind}` }, text);
}

function createCell(cell) {
  if (typeof cell === "string") return cell;
  return cell.link ? createLink(cell.link) : createElement("a", { href: cell.href }, cell.label);
}

function createTable([title, header, lines]) {
  const isAssignment = header[0] === "variable";
  const createLine = (tag, cells) => (
    createElement("tr", {}, ...cells.map((cell) => createElement(tag, {}, createCell(cell))))
  );
  const bodyLines = lines.map((cells) => {
    if (!isAssignment) return createLine("td", cells);
    const line = createLine("td", [{ link: ["diagram", cells[0], cells[0]] }, cells[1]]);
    line.dataset.name = cells[0];
    return line;
  });
  const table = createElement("table", { className: isAssignment ? "values" : "" },
    createElement("caption", {}, title),
    createElement("thead", {}, createLine("th", header)),
    createElement("tbody", {}, ...bodyLines));
  // A table is one Tab stop. The arrow keys move between its links.
  table.querySelectorAll("a").forEach((link, index) => { link.tabIndex = index ? -1 : 0; });
  return table;
}

function focusAdjacentLink(link, direction) {
  const links = [...link.closest("table").querySelectorAll("a")];
  const adjacent = links[links.indexOf(link) + direction];
  if (!adjacent) return;
  [link.tabIndex, adjacent.tabIndex] = [-1, 0];
  adjacent.focus();
}

function createCollapsedText(text) {
  const label = `Full text (${formatCount(text.length, "character")})`;
  const summary = createElement("summary", {}, label);
  return createElement("details", {}, summary, createElement("p", {}, text));
}

function renderDetails({ text, tables = [], links = [], rowScope, fullText }) {
  const anchors = links.map(createLink);
  if (rowScope) {
    const items = rowStore.items.filter(rowStore.createScopeFilter(...rowScope));
    const label = `${formatCount(items.length, "row")} of ${formatTarget(...rowScope)}`;
    const href = formatRowsHash(...rowScope);
    anchors.push(items.length
      ? createElement("a", { href, className: "to-rows" }, label)
      : createElement("span", {}, `No rows come from ${formatTarget(...rowScope)} itself.`));
    const [kind, key] = rowScope;
    const ancestorId = !items.length && kind === "node"
      ? nodeStore.findAncestorWithRows(key, rowStore.node)
      : undefined;
    if (ancestorId !== undefined) {
      const ancestorLink = { href: formatRowsHash("node", ancestorId), className: "to-rows" };
      anchors.push(createElement("a", ancestorLink, `Rows of its ancestor #${ancestorId}`));
    }
    const lines = items.slice(0, MAX_SCOPE_ROWS).map(({ index, title, note }) => (
      [{ href: formatHash(findSection("Rows"), index), label: title }, note]
    ));
    tables = [...tables, [formatTruncatedTitle("Rows", lines.length, items.length), [], lines]];
  }
  getById("details").replaceChildren(
    ...(text ? [createElement("p", {}, text)] : []),
    ...(anchors.length ? [createElement("p", { className: "links" }, ...anchors)] : []),
    ...(fullText ? [createCollapsedText(fullText)] : []),
    ...tables.filter(([, , lines]) => lines.length).map(createTable),
  );
  getById("details").scrollTop = 0;
}
