// The token that changes need. It is kept for this tab only.

const KEY = "jstorm.token";

export const token = {
  get: () => sessionStorage.getItem(KEY),
  set: (value) => sessionStorage.setItem(KEY, value),
  forget: () => sessionStorage.removeItem(KEY),
};

/** A local cluster prints its address with the token, in the part that browsers never send. */
export function takeTokenFromAddress() {
  const given = location.hash.match(/^#token=(\w+)$/)?.[1];
  if (!given) return;
  token.set(given);
  history.replaceState(null, "", "#/");
}
