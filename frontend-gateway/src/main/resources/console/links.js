// Links within the console, which keeps its place after the #, and links for the Rerun viewer.

import { exactTime } from "./format.js";

const secure = location.protocol === "https:";
export const serverUrl = `rerun${secure ? "" : "+http"}://${location.hostname}:${location.port || (secure ? 443 : 80)}`;

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const link = (to) => `#${new URLSearchParams(Object.entries(to).filter(([, value]) => value))}`;

/** The present place with some changes. An empty value removes its key. */
export const linkWith = (change) => link({ ...place(), ...change });

/** Goes to a changed place. With `replace`, Back skips the place that is left. */
export function go(change, { replace = false } = {}) {
  if (linkWith(change) === linkWith({})) return;
  history[replace ? "replaceState" : "pushState"](null, "", linkWith(change));
  dispatchEvent(new Event("hashchange"));
}

export const entryUrl = (entry) => `${serverUrl}/entry/${entry.id}`;

export function segmentUrl(entry, segment, timeline, time) {
  const url = `${serverUrl}/dataset/${entry.id}?${new URLSearchParams({ segment_id: segment })}`;
  return timeline
    ? `${url}#when=${encodeURIComponent(timeline.name)}@${exactTime(timeline.kind, time)}`
    : url;
}
