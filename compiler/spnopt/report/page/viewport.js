/** Pans and zooms one SVG image inside an element. */
class Viewport {
  static MAX_FIT_SCALE = 1.5; // so that a small image does not fill the element
  static MIN_SCALE = 0.02;
  static MAX_SCALE = 8;
  static DRAG_THRESHOLD = 4; // pixels; a shorter pointer movement is a click
  // Log-scale per unit of deltaY. A touchpad pinch arrives as small wheel events with ctrlKey set.
  static WHEEL_ZOOM_RATE = 0.002;
  static PINCH_ZOOM_RATE = 0.01;

  constructor(element) {
    this.element = element;
    this.svg = null;
    this.hasDragged = false;
    element.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    element.addEventListener("pointerdown", (event) => this.onPointerDown(event));
    new ResizeObserver(() => this.fitImage()).observe(element);
  }

  showSvg(markup) {
    this.element.innerHTML = markup;
    this.svg = this.element.querySelector("svg");
    this.fitImage();
  }

  fitImage() {
    if (!this.svg) return;
    const { clientWidth, clientHeight } = this.element;
    const [width, height] = [this.svg.width.baseVal.value, this.svg.height.baseVal.value];
    const scale = Math.min(clientWidth / width, clientHeight / height, Viewport.MAX_FIT_SCALE);
    const [x, y] = [(clientWidth - scale * width) / 2, (clientHeight - scale * height) / 2];
    this.setTransform(x, y, scale);
  }

  /** Zoom about a point of the element, by default its centre. */
  zoom(factor, x = this.element.clientWidth / 2, y = this.element.clientHeight / 2) {
    const scale = Math.min(Math.max(this.scale * factor, Viewport.MIN_SCALE), Viewport.MAX_SCALE);
    const ratio = scale / this.scale;
    this.setTransform(x - (x - this.x) * ratio, y - (y - this.y) * ratio, scale);
  }

  setTransform(x, y, scale) {
    Object.assign(this, { x, y, scale });
    this.svg.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
  }

  onWheel(event) {
    event.preventDefault();
    const { left, top } = this.element.getBoundingClientRect();
    const rate = event.ctrlKey ? Viewport.PINCH_ZOOM_RATE : Viewport.WHEEL_ZOOM_RATE;
    this.zoom(Math.exp(-event.deltaY * rate), event.clientX - left, event.clientY - top);
  }

  onPointerDown(downEvent) {
    if (downEvent.button !== 0) return;
    const { x, y } = this;
    const controller = new AbortController();
    const options = { signal: controller.signal };
    const onPointerMove = (moveEvent) => {
      const dx = moveEvent.clientX - downEvent.clientX;
      const dy = moveEvent.clientY - downEvent.clientY;
      this.hasDragged ||= Math.hypot(dx, dy) > Viewport.DRAG_THRESHOLD;
      if (this.hasDragged) this.setTransform(x + dx, y + dy, this.scale);
    };
    this.hasDragged = false;
    addEventListener("pointermove", onPointerMove, options);
    addEventListener("pointerup", () => controller.abort(), options);
    addEventListener("pointercancel", () => controller.abort(), options);
  }
}
