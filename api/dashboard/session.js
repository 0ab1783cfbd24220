// Who is looking: the token, and what the daemon says it may do.

const KEY = `taskpoold.token:${location.pathname}`;

export const session = {
  token: sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY),
  caller: null, // the reply of /v1/caller
  needsToken: false,
};

export const mayAdminister = () => session.caller?.role === "admin";
export const maySeePools = () => mayAdminister() || session.caller?.role === "monitor";
export const maySeeTasks = () => mayAdminister() || session.caller?.role === "submit";

function forgetToken() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
}

// The token lasts as long as the tab, unless it is to be remembered.
export function signIn(token, caller, remember) {
  forgetToken();
  (remember ? localStorage : sessionStorage).setItem(KEY, token);
  Object.assign(session, { token, caller, needsToken: false });
}

export function requireToken() {
  Object.assign(session, { caller: null, needsToken: true });
}

// Reloading leaves nothing of what the token saw in memory.
export function signOut() {
  forgetToken();
  location.reload();
}
