const normaliseName = (name) => name.trim().toLowerCase();

/** Turns queries into predicates on names. */
class SearchIndex {
  /** `listNames` is called on the first query, so that a large report opens without it. */
  constructor(listNames) {
    this.listNames = listNames;
  }

  /**
   * Return null for an empty query. A query that is a name matches only that name, so x1 excludes
   * x10; its case matters only if it is spelled exactly. Any other query matches substrings.
   */
  createMatcher(text) {
    const [query, normalised] = [text.trim(), normaliseName(text)];
    if (!query) return null;
    const equalNames = (this.names ??= this.listNames()).filter(
      (name) => normaliseName(name) === normalised,
    );
    if (equalNames.includes(query)) return (name) => name === query;
    if (equalNames.length) return (name) => equalNames.includes(name);
    return (name) => name.toLowerCase().includes(normalised);
  }
}
