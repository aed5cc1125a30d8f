// Talking to the server, and what this browser keeps for the project.

export const project = document.body.dataset.project;

/** A browser may refuse to store anything. The page then works on, from memory. */
export function storage(kind) {
  const attempt = (action) => {
    try {
      return action(window[kind]);
    } catch {
      return undefined;
    }
  };
  const full = (name) => `${project}:${name}`;
  return {
    get: (name) => attempt((area) => JSON.parse(area.getItem(full(name)))) ?? undefined,
    set: (name, value) => attempt((area) => area.setItem(full(name), JSON.stringify(value))),
    remove: (name) => attempt((area) => area.removeItem(full(name))),
    names: (start) => (attempt(Object.keys) ?? []).filter((key) => key.startsWith(full(start)))
      .map((key) => key.slice(full("").length)),
  };
}

export const shared = storage("localStorage");
export const inTab = storage("sessionStorage");

// After a restart, the newest tab's token brings the older tabs back to life.
const ownToken = new URLSearchParams(location.search).get("token");
shared.set("token", ownToken);
const token = () => encodeURIComponent(shared.get("token") ?? ownToken);

export const reportUrl = () => `/report?token=${token()}`;
export const imageUrl = (id, kind) => `/image/${id}?token=${token()}${kind ? `&${kind}` : ""}`;

export async function ask(name, request = {}, seconds = 120) {
  const signal = AbortSignal.timeout(1000 * seconds);
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(request), signal };
  const unreachable = () => Promise.reject(Object.assign(new Error(signal.aborted
    ? "selftaught does not answer." : "The page cannot reach selftaught. Run “selftaught label” again."), { isSlow: signal.aborted }));
  const response = await fetch(`/api/${name}?token=${token()}`, options).catch(unreachable);
  if (response.ok) return response.json().catch(unreachable);
  const { error } = await response.json().catch(() => ({}));
  const stale = "This page is from an earlier run. Open the address that “selftaught label” printed.";
  const message = error ?? (response.status === 403 ? stale : "Something failed. The terminal has details.");
  throw Object.assign(new Error(message), { isHopeless: response.status === 400 });
}
