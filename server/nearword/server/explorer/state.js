// The address holds the whole state, so back, reload and sharing work.

const DEFAULTS = {
  q: "",
  index: "",
  compare: "",
  k: "15",
  among_set: "",
  exclude_set: "",
};

export function currentState() {
  const given = new URLSearchParams(location.search);
  const entries = Object.entries(DEFAULTS).map(([name, value]) => [name, given.get(name) || value]);
  return Object.fromEntries(entries);
}

/** The address of the current state with some changes. */
export function addressWith(changes) {
  const entries = Object.entries({ ...currentState(), ...changes });
  return `?${new URLSearchParams(entries.filter(([name, value]) => value !== DEFAULTS[name]))}`;
}

/** The ranking options that the state asks for. */
export function rankingOptions({ among_set, exclude_set }) {
  return { ...(among_set && { among_set }), ...(exclude_set && { exclude_set }) };
}
