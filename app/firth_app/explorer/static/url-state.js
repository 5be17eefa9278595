// The page's state is stored in the URL fragment, #/VIEW?model=REF&FIELD=VALUE, which is never sent to the server.

/** Parse the fragment into the view's id and its parameters. */
export function getRoute() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { view, params: Object.fromEntries(new URLSearchParams(query)) };
}

/** Build the fragment for a view. "@" stays unescaped, so that a REF is readable. */
export const buildHash = (view, params) => `#/${view}?${new URLSearchParams(params)}`.replaceAll("%40", "@");

/** Navigate to the fragment `target`. */
export function navigate(target) {
  const previousHash = location.hash;
  location.hash = target;
  if (location.hash === previousHash) dispatchEvent(new HashChangeEvent("hashchange")); // Retry the request.
}
