// Client for the public API, and formatting of its requests as curl commands.

const STORAGE_KEY = `firth.key:${location.pathname}`; // Servers under different path prefixes share an origin.

const MAX_CACHED_RESPONSES = 20;
const responseCache = new Map(); // POST responses of pinned versions, which are immutable.

/** The API key, which is stored until the tab closes. */
export const apiKey = {
  get: () => sessionStorage.getItem(STORAGE_KEY),
  set: (value) => sessionStorage.setItem(STORAGE_KEY, value),
  clear: () => sessionStorage.removeItem(STORAGE_KEY),
};

/** An error response. `fields` is the API's problem document. */
export class ApiError extends Error {
  constructor(fields) {
    super(fields.detail);
    this.fields = fields;
  }
}

/**
 * Client for the routes under the model `ref`, or for the model listing if `ref` is null. `signal` aborts its requests,
 * and each request is appended to the array `log`.
 */
export class Api {
  constructor(ref, { signal, log } = {}) {
    Object.assign(this, { ref, signal, log });
  }

  /** Return a client for another version, with the same `signal` and `log`. */
  forVersion(ref) {
    return new Api(ref, this);
  }

  /** Send a GET request. An array in `query` becomes a repeated parameter. Rejects with an `ApiError`. */
  get(route, query = {}) {
    const pairs = Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((item) => [name, item]));
    return this.#send(this.#buildUrl(route, pairs));
  }

  /** Send a POST request with a JSON body. Rejects with an `ApiError`. */
  post(route, body) {
    return this.#send(this.#buildUrl(route), JSON.stringify(body));
  }

  #buildUrl(route, pairs = []) {
    const path = ["v1/models", encodeURIComponent(this.ref ?? ""), route].filter(Boolean).join("/");
    const url = new URL(path, location.origin + location.pathname);
    url.search = new URLSearchParams(pairs);
    return url.href.replaceAll("%40", "@");
  }

  async #send(url, body) {
    this.log?.push({ url, body });
    const cacheKey = body && /@\d+$/.test(this.ref) && url + body; // The browser caches GET responses.
    if (responseCache.has(cacheKey)) return responseCache.get(cacheKey);
    const content = await this.#fetch(url, body);
    if (cacheKey) responseCache.set(cacheKey, content);
    if (responseCache.size > MAX_CACHED_RESPONSES) responseCache.delete(responseCache.keys().next().value);
    return content;
  }

  async #fetch(url, body) {
    const headers = {
      ...(apiKey.get() && { Authorization: `Bearer ${apiKey.get()}` }),
      ...(body && { "Content-Type": "application/json" }),
    };
    const options = { method: body ? "POST" : "GET", headers, body, signal: this.signal, cache: "no-cache" };
    const response = await fetch(url, options).catch(() => {
      throw new ApiError({ detail: "The server did not respond. Check that it is running, and try again." });
    });
    if (response.ok) return response.json();
    const detail = `The server responded with status ${response.status}.`; // A proxy's error may not be JSON.
    throw new ApiError({ detail, status: response.status, ...(await response.json().catch(() => ({}))) });
  }
}

const quoteForShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** Format a logged request as a shell command. The API key is referenced as $FIRTH_API_KEY, never included. */
export function formatCurl({ url, body }) {
  const lines = [`curl ${quoteForShell(url)}`];
  if (apiKey.get()) lines.push('-H "Authorization: Bearer $FIRTH_API_KEY"');
  if (body) lines.push("-H 'Content-Type: application/json'", `-d ${quoteForShell(body)}`);
  return lines.join(" \\\n  ");
}
