// Preferences and drafts in localStorage. Games are stored by the server (see library/).

const getKey = (name) => `drop7-playground-v1:${name}`;

/** Return the stored value, or null if it is missing, corrupt or blocked by the browser's settings. */
export function loadItem(name) {
  try {
    return JSON.parse(localStorage.getItem(getKey(name)));
  } catch {
    return null;
  }
}

export function saveItem(name, value) {
  try {
    localStorage.setItem(getKey(name), JSON.stringify(value));
  } catch {
    // Storage is blocked or full. Every view works without it.
  }
}
