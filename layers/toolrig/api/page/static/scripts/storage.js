// What the browser keeps, by base path, since several stacks can share one host. Storage that is blocked or
// full costs the page its memory across reloads and nothing else.

export const basePath = location.pathname.replace(/\/*$/, "/");

function store(area) {
  const copy = new Map();
  const keyOf = (name) => `toolrig:${basePath}:${name}`;
  return {
    get(name) {
      try {
        return copy.has(name) ? copy.get(name) : JSON.parse(window[area].getItem(keyOf(name)));
      } catch {
        return null;
      }
    },
    set(name, value) {
      copy.set(name, value);
      try {
        if (value) window[area].setItem(keyOf(name), JSON.stringify(value));
        else window[area].removeItem(keyOf(name));
      } catch {
        // The copy serves until the next reload.
      }
    },
  };
}

export const thisTab = store("sessionStorage");
export const thisDevice = store("localStorage");
