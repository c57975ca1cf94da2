// What the rows of Search, Find and Findings share: a moment's picture, and the ways to it.

import { link, segmentUrl } from "./links.js";
import { idLink } from "./parts.js";
import { html } from "./preact/standalone.module.js";
import { cover } from "./thumbnails.js";

const placeOf = (entry, { segmentId, time = "0" }, timeline) => ({
  entry: entry.name,
  segment: segmentId,
  timeline: timeline.name,
  time,
});

export function hit(entry, moment, timeline, covers) {
  const href = link(placeOf(entry, moment, timeline));
  const picture = cover(covers.of(moment));
  return html`<div class="segment">
    ${picture && html`<a class="hit" href=${href} tabindex="-1" aria-hidden="true">${picture}</a>`}
    ${idLink(moment.segmentId, href)}
  </div>`;
}

export const hitLinks = (entry, moment, timeline) => html`<div class="segment">
  <a href=${link({ ...placeOf(entry, moment, timeline), play: "yes" })}>Play</a>
  <a href=${segmentUrl(entry, moment.segmentId, timeline, moment.time ?? 0)}>Open in Rerun</a>
</div>`;
