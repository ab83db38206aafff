// Calls to the JSON API of the nimbus that served the page.

const TIMEOUT_MS = 20_000;

/** `status` is 0 when nimbus did not answer at all. */
export class ApiError extends Error {
  constructor(status, { error, leader_url }) {
    super(error);
    this.status = status;
    this.leaderUrl = leader_url;
  }
}

/** A template tag that escapes what is filled in. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export function withQuery(base, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `${base}?${new URLSearchParams(given)}` : base;
}

export const get = (route, query) => call(withQuery(route, query), {});

/** For a part that its page can do without: the reply, or `{ failure }`. */
export const tryGet = (route, query) =>
  get(route, query).catch((error) => ({ failure: error.message, status: error.status }));

export function post(route, body, token) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token}` };
  return call(route, { method: "POST", headers, body: JSON.stringify(body) });
}

async function call(route, options) {
  let response, text;
  try {
    response = await fetch(`api/v1/${route}`, {
      ...options,
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    text = await response.text();
  } catch {
    throw new ApiError(0, { error: `Nimbus at ${location.host} is unreachable` });
  }
  const isJson = response.headers.get("Content-Type")?.includes("json");
  if (isJson && response.ok) return JSON.parse(text);
  const error = `${location.host} answered ${response.status} ${response.statusText}`;
  throw new ApiError(response.status, isJson ? JSON.parse(text) : { error });
}
