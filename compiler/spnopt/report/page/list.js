/** A scrolling list of any length, in which only the visible rows are in the DOM. */
class VirtualList {
  static ROW_HEIGHT = 28;
  static MAX_HEIGHT = 8e6; // pixels; browsers limit an element's height, so a longer list is scaled

  constructor(element, createRow) {
    Object.assign(this, { element, createRow, items: [], scrollRatio: 1 });
    this.spacer = document.createElement("div");
    element.append(this.spacer);
    element.addEventListener("scroll", () => this.renderRows());
    // Rows are replaced on each render, so the focus must stay on the list itself.
    element.addEventListener("focusin", () => element.focus({ preventScroll: true }));
    new ResizeObserver(() => this.renderRows()).observe(element);
  }

  /** Set the items, and scroll `selectedIndex` into view: to the centre, if it is far away. */
  showItems(items, selectedIndex) {
    const { element } = this;
    this.items = items;
    const { ROW_HEIGHT, MAX_HEIGHT } = VirtualList;
    const height = items.length * ROW_HEIGHT;
    this.spacer.style.height = `${Math.min(height, MAX_HEIGHT)}px`;
    const { clientHeight } = element;
    this.scrollRatio = Math.max((height - clientHeight) / (MAX_HEIGHT - clientHeight), 1);
    const top = selectedIndex * ROW_HEIGHT;
    const minScrollTop = Math.ceil((top + ROW_HEIGHT - clientHeight) / this.scrollRatio);
    const maxScrollTop = Math.floor(top / this.scrollRatio);
    const nearest = Math.min(Math.max(element.scrollTop, minScrollTop), maxScrollTop);
    const isJump = Math.abs(nearest - element.scrollTop) > 2 * ROW_HEIGHT;
    element.scrollTop = isJump ? (minScrollTop + maxScrollTop) / 2 : nearest;
    this.renderRows();
  }

  renderRows() {
    const { scrollTop, clientHeight } = this.element;
    const offsetTop = scrollTop * this.scrollRatio;
    const firstIndex = Math.floor(offsetTop / VirtualList.ROW_HEIGHT);
    const rowCount = Math.ceil(clientHeight / VirtualList.ROW_HEIGHT) + 1;
    const rows = this.items.slice(firstIndex, firstIndex + rowCount).map((item, offset) => {
      const row = this.createRow(item);
      row.tabIndex = -1; // the list is one Tab stop, or Tab would scroll through all of it
      row.style.top = `${(firstIndex + offset) * VirtualList.ROW_HEIGHT - offsetTop + scrollTop}px`;
      row.style.lineHeight = `${VirtualList.ROW_HEIGHT}px`;
      return row;
    });
    this.spacer.replaceChildren(...rows);
  }
}
