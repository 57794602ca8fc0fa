const getById = (id) => document.getElementById(id);

/** Strings among `children` become text nodes, so they are never parsed as markup. */
function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function formatTruncatedTitle(title, shownCount, total) {
  return shownCount < total ? `${title} (${shownCount} of ${total.toLocaleString("en")})` : title;
}

const listRange = (start, end) => Array.from({ length: end - start }, (_, i) => start + i);

const decodeBase64 = (text) => Uint8Array.from(atob(text), (c) => c.charCodeAt(0));

function decompressJson(base64) {
  const stream = new Blob([Uint8Array.fromBase64?.(base64) ?? decodeBase64(base64)]).stream();
  return new Response(stream.pipeThrough(new DecompressionStream("gzip"))).json();
}
