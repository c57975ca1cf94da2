// One segment: its entities over time, drawn from its manifest, and its files.

import { BROWSE, call, NOT_FOUND } from "./api.js";
import { ticks, useCursor } from "./axis.js";
import { bytes, count, number, readable, shortTime } from "./format.js";
import { go, segmentUrl } from "./links.js";
import { useLoad } from "./load.js";
import { badge, loaded, note, select } from "./parts.js";
import { Signals } from "./plots.js";
import { html, useEffect, useLayoutEffect, useRef } from "./preact/standalone.module.js";
import { useReview } from "./review.js";
import { Cameras } from "./thumbnails.js";

/** Entities below one root share a colour. */
const HUES = [250, 75, 305, 25, 165, 205];
const rootOf = (path) => path.split("/")[1];

export function Outline({ entry, here, version, ids, frozen }) {
  const id = here.segment;
  async function load(signal) {
    const outline = (timeline) =>
      call(BROWSE, "OutlineSegment", { segmentId: id, timeline }, { entry, signal });
    const [picture, { segments }] = await Promise.all([
      outline(here.timeline).catch(async (error) => {
        if (error.code !== NOT_FOUND) throw error;
        return { ...(await outline()), note: error.message };
      }),
      call(BROWSE, "ListSegments", { segmentIds: [id] }, { entry, signal }),
    ]);
    return { ...picture, layers: segments[0].layers };
  }
  const result = useLoad(load, [here.timeline], { version });
  const heading = useRef();
  useEffect(() => heading.current.focus(), []);

  const close = () => go({ segment: "", time: "" });
  const review = useReview(entry, id, ids, frozen);
  const timelines = (result.data?.timelines ?? []).map(({ name }) => name);
  const chosen = result.loading && here.timeline ? here.timeline : result.data?.timeline?.name;
  const draw = (outline) => html`
    ${note(outline.note)}
    <${Tracks} entry=${entry} id=${id} version=${version} outline=${outline} time=${outline.note ? "" : here.time} />
    <ul class="files">${outline.layers.map(file)}</ul>`;
  return html`<section class="outline" onKeyDown=${(event) => (event.key === "Escape" ? close() : review.onKeyDown(event))}>
    <div class="title">
      <h2 ref=${heading} tabindex="-1" title=${id}>${id}</h2>
      ${timelines.length > 0 && select("Timeline", timelines, chosen, (timeline) => go({ timeline, time: "" }, { replace: true }))}
      <a class="button primary" href=${segmentUrl(entry, id)}>Open segment in Rerun</a>
      <button aria-label="Close" onClick=${close}>×</button>
    </div>
    ${review.controls}
    ${loaded(result, draw)}
  </section>`;
}

const file = ({ name, url, chunks, sizeBytes, state }) => html`<li>
  <b title=${name}>${name}</b>
  ${state !== "complete" && badge(state)}
  <span title=${readable(url)}>${readable(url)}</span>
  ${count(chunks, "chunk")}, ${bytes(sizeBytes)}
</li>`;

function Tracks({ entry, id, outline, time, version }) {
  const { timeline, entities = [], totalEntities = 0 } = outline;
  const cursor = useCursor(entry, id, timeline, time);
  const moving = entities.filter(({ density }) => density?.some(Boolean));
  const most = Math.max(...moving.map(({ density }) => Math.max(...density)));
  const roots = [...new Set(moving.map(({ path }) => rootOf(path)))];

  function track({ path, density = [], hasStatic, rows, sizeBytes }) {
    const hue = HUES[roots.indexOf(rootOf(path)) % HUES.length];
    const bar = density.some(Boolean)
      ? html`<a class="bar timed" aria-label="Open ${path} in Rerun" ...${cursor.linkProps}>
          <${Density} density=${density} most=${most} hue=${hue} />
        </a>`
      : html`<span class="bar">${hasStatic ? "static" : "not on this timeline"}</span>`;
    return html`<div class="track" key=${path}>
      <span class="path" title=${path}><bdi dir="ltr">${path}</bdi></span>
      ${bar}
      <span>${count(rows, "row")}</span>
      <span>${bytes(sizeBytes)}</span>
    </div>`;
  }

  return html`<div style=${{ "--cursor": `${cursor.fraction * 100}%` }}>
    ${timeline && html`<p class="quiet moment">Cursor at ${shortTime(timeline.kind, cursor.time)}. A click on a track opens Rerun there.</p>`}
    ${timeline && ticks(timeline)}
    <${Cameras} entry=${entry} id=${id} timeline=${timeline} version=${version} />
    ${timeline && html`<${Signals} entry=${entry} id=${id} timeline=${timeline} cursor=${cursor} version=${version} />`}
    <div class="tracks">
      ${[...new Set([...moving, ...entities])].map(track)}
      ${entities.length < totalEntities && html`<p class="quiet">The first ${entities.length} of ${number(totalEntities)} entities</p>`}
    </div>
  </div>`;
}

/** One pixel for each part of the timeline, stronger where there are more rows. */
function Density({ density, most, hue }) {
  const canvas = useRef();
  useLayoutEffect(() => {
    // Setting the width clears the canvas.
    Object.assign(canvas.current, { width: density.length, height: 1 });
    const pen = canvas.current.getContext("2d");
    density.forEach((rows, x) => {
      pen.fillStyle = `oklch(0.74 0.12 ${hue} / ${rows > 0 ? 0.45 + 0.55 * Math.sqrt(rows / most) : 0})`;
      pen.fillRect(x, 0, 1, 1);
    });
  }, [density, most, hue]);
  return html`<canvas ref=${canvas} />`;
}
