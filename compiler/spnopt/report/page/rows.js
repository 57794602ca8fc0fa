/** The rows of the exported model. Their text is built from sparse arrays when it is displayed. */
class RowStore {
  static MAX_PREVIEW_TERMS = 12;
  static MAX_TERMS = 200; // of the selected row

  constructor(arrays, constraintItems) {
    Object.assign(this, arrays, { constraintItems });
    const store = this;
    class RowItem {
      constructor(index) { this.index = index; }
      get title() { return store.listNames(this.index).join(", "); }
      get note() { return store.formatPreview(this.index); }
    }
    this.items = this.relations.map((_, index) => new RowItem(index));
  }

  listNames(row) {
    return this.relations[row].map(([name]) => name);
  }

  listAllNames() {
    return this.relations.flat().map(([name]) => name).concat(this.columnNames, this.diagramNames);
  }

  /** Return up to `maxCount` of a row's entries, with the positive terms first. */
  listEntries(row, maxCount) {
    const first = this.start[row];
    const entries = listRange(first, Math.min(this.start[row + 1], first + maxCount));
    return entries.sort((a, b) => (this.coefficient[a] < 0) - (this.coefficient[b] < 0));
  }

  formatTerms(row, maxCount) {
    const terms = this.listEntries(row, maxCount).map((entry, index) => {
      const value = this.coefficient[entry];
      const sign = value < 0 ? (index ? " - " : "-") : index ? " + " : "";
      const factor = Math.abs(value) === 1 ? "" : `${formatNumber(Math.abs(value))} `;
      return sign + factor + this.columnNames[this.column[entry]];
    });
    const isTruncated = terms.length < this.start[row + 1] - this.start[row];
    return (terms.join("") || "0") + (isTruncated ? " + …" : "");
  }

  formatPreview(row) {
    const [[, sense, bound], lower] = this.relations[row];
    const prefix = lower ? `${formatNumber(lower[2])} <= ` : "";
    const terms = this.formatTerms(row, RowStore.MAX_PREVIEW_TERMS);
    return `${prefix}${terms} ${sense} ${formatNumber(bound)}`;
  }

  hasColumn(row, isSelected) {
    for (let entry = this.start[row]; entry < this.start[row + 1]; entry++) {
      if (isSelected(this.column[entry])) return true;
    }
    return false;
  }

  /** Return a predicate on items: the row has this constraint, step, node, diagram or column. */
  createScopeFilter(kind, key) {
    if (kind === "column") {
      const column = this.columnNames.indexOf(key);
      return ({ index }) => this.hasColumn(index, (other) => other === column);
    }
    if (!["constraint", "step", "node", "diagram"].includes(kind)) return () => false;
    const value = kind === "diagram" ? this.diagramNames.indexOf(key) : Number(key);
    const isKnown = kind !== "diagram" || value >= 0;
    return ({ index }) => isKnown && this[kind][index] === value;
  }

  /** Return a predicate on items: a name of the row, its origin or one of its columns matches. */
  createSearchFilter(matches) {
    const isDiagramMatch = this.diagramNames.map(matches);
    const isConstraintMatch = this.constraintItems.map((item) => item.names.some(matches));
    const isColumnMatch = this.columnNames.map(
      (name, column) => matches(name) || isDiagramMatch[this.columnVariable[column]],
    );
    return ({ index }) => (
      isDiagramMatch[this.diagram[index]]
      || isConstraintMatch[this.constraint[index]]
      || this.relations[index].some(([name]) => matches(name))
      || this.hasColumn(index, (column) => isColumnMatch[column])
    );
  }

  describeColumn(column) {
    const [row, description] = [this.columnRow[column], this.columnDescriptions[column]];
    if (row < 0) return description;
    return `${description}, at node #${this.node[row]} (${this.diagramNames[this.diagram[row]]})`;
  }

  buildEntry({ index: row }) {
    const terms = this.formatTerms(row, RowStore.MAX_TERMS);
    const relations = this.relations[row].map(([name, sense, bound]) => (
      [name, `${terms} ${sense} ${formatNumber(bound)}`]
    ));
    const origins = [["states", this.kindDescriptions[this.kind[row]]]];
    const addOrigin = (kind, key, label) => origins.push([kind, { link: [kind, key, label] }]);
    const constraint = this.constraintItems[this.constraint[row]];
    if (constraint) {
      addOrigin("constraint", constraint.key, `${constraint.title}: ${constraint.note}`);
    }
    if (this.step[row] !== null) addOrigin("step", this.step[row]);
    else if (this.equation[row] >= 0) {
      origins.push(["step", `not listed; run spnopt inspect --row ${relations[0][0]}`]);
    }
    if (this.diagram[row] >= 0) addOrigin("diagram", this.diagramNames[this.diagram[row]]);
    if (this.node[row] !== null) addOrigin("node", this.node[row]);
    const columns = this.listEntries(row, RowStore.MAX_TERMS).map((entry) => {
      const [column, name] = [this.column[entry], this.columnNames[this.column[entry]]];
      return [{ href: formatRowsHash("column", name), label: name }, this.describeColumn(column)];
    });
    const termCount = this.start[row + 1] - this.start[row];
    const title = formatTruncatedTitle("Columns", columns.length, termCount);
    return { tables: [["Row", [], relations], ["Origin", [], origins], [title, [], columns]] };
  }
}

function formatNumber(value) {
  if (Number.isInteger(value)) return String(value);
  const rounded = Number(value.toPrecision(6));
  return Math.abs(rounded) < 1e-4 ? rounded.toExponential() : String(rounded);
}

function formatRowsHash(kind, key) {
  return `#Rows?${new URLSearchParams({ [kind]: key })}`;
}
