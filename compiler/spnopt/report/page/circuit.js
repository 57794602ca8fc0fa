/** The nodes of the circuit as given. Each is drawn with its parents and children on demand. */
class NodeStore {
  static MAX_DRAWN_NEIGHBOURS = 6; // parents, and separately children
  static MAX_LISTED_NEIGHBOURS = 2000;
  static MAX_LABEL_LENGTH = 18;
  static CELL = { width: 156, height: 100 }; // pixels, of the grid
  static BOX = { width: 144, height: 42 };
  static MUTED = "#66727f";

  constructor(arrays, firstItemIndex) {
    Object.assign(this, arrays);
    this.items = this.id.map((id, node) => {
      const isLeaf = this.kind[node] === "leaf";
      const variable = isLeaf && this.slotVariables[this.child[this.start[node]]];
      const names = variable ? [variable] : this.kind[node] === "sum" ? [`Y${id}`] : [];
      const note = variable ? `leaf of ${variable}` : this.kind[node];
      const title = `#${id}`;
      return { title, note, names: [...names, title], key: id, node, index: firstItemIndex + node };
    });
  }

  /** Return each neighbour as [node, edge]. A leaf's edges lead to slots, so it has no children. */
  listChildren(node) {
    if (this.kind[node] === "leaf") return [];
    return this.listEdges(node).map((edge) => [this.child[edge], edge]);
  }

  listParents(node) {
    const parents = [];
    for (let parent = node + 1; parent < this.id.length; parent++) {
      if (this.kind[parent] === "leaf") continue;
      for (let edge = this.start[parent]; edge < this.start[parent + 1]; edge++) {
        if (this.child[edge] === node) parents.push([parent, edge]);
      }
    }
    return parents;
  }

  /** Return the id of a node's first ancestor among `rowNodeIds`, along one path to the root. */
  findAncestorWithRows(id, rowNodeIds) {
    if (!this.ancestorIds) {
      const ids = new Set(rowNodeIds);
      this.ancestorIds = new Map();
      for (const { node, key } of this.items.toReversed()) { // parents first
        const ancestorId = ids.has(key) ? key : this.ancestorIds.get(key);
        for (const [child] of this.listChildren(node)) {
          this.ancestorIds.set(this.id[child], ancestorId);
        }
      }
    }
    return this.ancestorIds.get(id);
  }

  listEdges(node) {
    return listRange(this.start[node], this.start[node + 1]);
  }

  formatWeight(parent, edge) {
    return this.kind[parent] === "product" ? "" : formatNumber(this.weight[edge]);
  }

  buildEntry({ node, key }) {
    const parents = this.listParents(node)
      .map(([other, edge]) => [other, this.formatWeight(other, edge)]);
    const children = this.listChildren(node)
      .map(([other, edge]) => [other, this.formatWeight(node, edge)]);
    const tabulateNeighbours = (title, neighbours) => {
      const lines = neighbours.slice(0, NodeStore.MAX_LISTED_NEIGHBOURS).map(([other, weight]) => (
        [{ link: ["node", this.id[other], `#${this.id[other]}`] }, this.items[other].note, weight]
      ));
      return [formatTruncatedTitle(title, lines.length, neighbours.length), [], lines];
    };
    const terms = (this.kind[node] === "leaf" ? this.listEdges(node) : [])
      .map((edge) => [this.slotLabels[this.child[edge]], this.formatWeight(node, edge)]);
    const tables = [
      ["Terms", [], terms],
      tabulateNeighbours("Parents", parents),
      tabulateNeighbours("Children", children),
    ];
    const svg = this.drawNeighbourhood(node, parents, children);
    return { svg, tables, rowScope: ["node", key] };
  }

  drawNeighbourhood(node, parents, children) {
    const { CELL, BOX, MUTED, MAX_DRAWN_NEIGHBOURS } = NodeStore;
    const [above, below] = [parents, children].map((all) => all.slice(0, MAX_DRAWN_NEIGHBOURS));
    const width = CELL.width * Math.max(above.length, below.length, 2);
    const centreY = BOX.height + (above.length ? CELL.height : 0);
    const height = centreY + BOX.height + (below.length ? CELL.height : 0);
    const font = { "font-family": "ui-monospace,Menlo,Consolas,monospace", "font-size": 12 };
    const svg = createSvgElement("svg", { width, height, "text-anchor": "middle", ...font });
    for (const [neighbours, direction] of [[above, -1], [below, 1]]) {
      neighbours.forEach(([other, weight], index) => {
        const x = width / 2 + CELL.width * (index - (neighbours.length - 1) / 2);
        const y = centreY + direction * CELL.height;
        const startY = centreY + (direction * BOX.height) / 2;
        const endY = y - (direction * BOX.height) / 2;
        const outline = { stroke: "#fff", "stroke-width": 5, "paint-order": "stroke" };
        const anchor = { x: (width / 2 + 2 * x) / 3, y: (startY + 2 * endY) / 3 + 4 };
        svg.append(
          createSvgElement("path", { d: `M${width / 2},${startY}L${x},${endY}`, stroke: MUTED }),
          createSvgElement("text", { ...anchor, ...outline, fill: MUTED }, weight),
          this.drawNode(other, x, y, false),
        );
      });
    }
    svg.append(this.drawNode(node, width / 2, centreY, true));
    return new XMLSerializer().serializeToString(svg);
  }

  drawNode(node, x, y, isSelected) {
    const { BOX, MUTED, MAX_LABEL_LENGTH } = NodeStore;
    const { title, note, names } = this.items[node];
    const isLeaf = this.kind[node] === "leaf";
    const characters = [...note];
    const ellipsis = characters.length > MAX_LABEL_LENGTH ? "…" : "";
    const label = characters.slice(0, MAX_LABEL_LENGTH).join("") + ellipsis;
    const paint = { fill: isLeaf ? "#fff" : "#e4eefb", stroke: isSelected ? "#1d5fbf" : MUTED };
    const corner = { x: x - BOX.width / 2, y: y - BOX.height / 2, rx: isLeaf ? 4 : BOX.height / 2 };
    const removeControls = (text) => text.replace(/\p{Cc}/gu, " "); // XML cannot contain them
    return createSvgElement("g",
      { class: isSelected ? "node selected" : "node", "data-name": removeControls(names[0]) },
      createSvgElement("rect", { ...BOX, ...corner, ...paint, "stroke-width": isSelected ? 3 : 1 }),
      createSvgElement("text", { x, y: y - 3 }, title),
      createSvgElement("text", { x, y: y + 12 }, removeControls(label)));
  }
}
