// What outlives a reload of a live page. A browser may forbid the storage; the page then only forgets.

const storageKey = (key) => `${location.pathname} ${key}`;

export function recall(key) {
  try {
    return JSON.parse(sessionStorage.getItem(storageKey(key)));
  } catch {
    return null;
  }
}

export function remember(key, value) {
  try {
    sessionStorage.setItem(storageKey(key), JSON.stringify(value));
  } catch {
    // Forbidden or full.
  }
}
