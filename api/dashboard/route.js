// What is shown is all in the address's fragment, such as #/tasks?state=failed, so links can be shared.

export function currentRoute() {
  const [, section = "", id = "", query = ""] = location.hash.match(/^#\/([^/?]*)\/?([^?]*)\??(.*)/) ?? [];
  // Ids and names have no character that needs escaping.
  return { section, id, query: Object.fromEntries(new URLSearchParams(query)) };
}

export const withoutBlanks = (object) => Object.fromEntries(Object.entries(object).filter(([, value]) => value));

export function link(place, query = {}) {
  const search = new URLSearchParams(withoutBlanks(query)).toString();
  return `#/${place}${search && "?"}${search}`;
}

export function go(place, query) {
  location.hash = link(place, query);
}
