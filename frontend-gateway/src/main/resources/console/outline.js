// One segment: its properties, the viewer, its tracks on one time axis, and its files.

import { BROWSE, call, NOT_FOUND } from "./api.js";
import { ticks, timeIn, useCursor } from "./axis.js";
import { bytes, cellText, count, number, readable, shortTime } from "./format.js";
import { go, segmentUrl } from "./links.js";
import { useLoad } from "./load.js";
import { badge, button, isLive, loaded, note, select } from "./parts.js";
import { Signals } from "./plots.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "./preact/standalone.module.js";
import { useReview } from "./review.js";
import { Findings, Labels } from "./spans.js";
import { Cameras } from "./thumbnails.js";

/** Entities below one root share a colour. */
const HUES = [250, 75, 305, 25, 165, 205];
const FIRST_ENTITIES = 12;
const rootOf = (path) => path.split("/")[1];

export function Outline({ entry, here, version, ids, revision, checks }) {
  const id = here.segment;
  async function load(signal) {
    const outline = (timeline) =>
      call(BROWSE, "OutlineSegment", { segmentId: id, timeline }, { entry, signal });
    const [picture, { columns = [], segments }] = await Promise.all([
      outline(here.timeline).catch(async (error) => {
        if (error.code !== NOT_FOUND) throw error;
        return { ...(await outline()), note: error.message };
      }),
      call(BROWSE, "ListSegments", { segmentIds: [id] }, { entry, signal }),
    ]);
    return { ...picture, columns, ...segments[0] };
  }
  const result = useLoad(load, [id, here.timeline], { version });
  const heading = useRef();
  useEffect(() => heading.current.focus(), [id]);

  const outline = result.loading ? undefined : result.data;
  const { timeline } = outline ?? {};
  const time = outline?.note ? "" : here.time;
  // A time would hold the viewer there, and keep it from following a stream.
  const follows = !time && outline?.layers.some(isLive);
  const url =
    timeline && !follows ? segmentUrl(entry, id, timeline, timeIn(timeline, time)) : segmentUrl(entry, id);
  const close = () => go({ segment: "", time: "", play: "" });
  const play = () => go({ play: !here.play && "yes" }, { replace: true });
  const review = useReview(entry, id, ids);
  const keys = { Escape: close, p: play, ...review.keys };
  function onKeyDown(event) {
    const plain = !(event.ctrlKey || event.metaKey || event.altKey || event.repeat);
    if (plain && (event.key === "Escape" || !event.target.matches("input, select"))) keys[event.key]?.();
  }

  const timelines = (result.data?.timelines ?? []).map(({ name }) => name);
  const chosen = result.loading && here.timeline ? here.timeline : result.data?.timeline?.name;
  const draw = (outline) => html`
    ${note(outline.note)}
    ${properties(outline)}
    <${Tracks} key=${JSON.stringify([id, timeline?.name])} ...${{ entry, id, version, outline, time, revision, checks }} />
    <ul class="files">${outline.layers.filter((layer) => !isLive(layer)).map(file)}${stream(outline.layers.filter(isLive))}</ul>`;
  return html`<section class="outline" onKeyDown=${onKeyDown}>
    <div class="title">
      <h2 ref=${heading} tabindex="-1" title=${id}>${id}</h2>
      ${outline?.layers.some(isLive) && badge("live")}
      ${timelines.length > 0 && select("Timeline", timelines, chosen, (timeline) => go({ timeline, time: "" }, { replace: true }))}
      <button class="primary" title="Key: P" onClick=${play}>${here.play ? "Hide viewer" : "Play"}</button>
      <a class="button" href=${url}>Open segment in Rerun</a>
      <button aria-label="Close" onClick=${close}>×</button>
    </div>
    ${review.controls}
    <div>${here.play && html`<${Player} url=${outline && url} />`}</div>
    ${loaded(result, draw)}
  </section>`;
}

/** The viewer takes seconds to start, so it stays while the next segment loads and has no link yet. */
function Player({ url }) {
  const last = useRef();
  last.current = url ?? last.current;
  return (
    last.current &&
    html`<iframe class="player" title="Rerun viewer" src="console/player/" data-url=${last.current} allow="fullscreen" />`
  );
}

function properties({ columns, cells = [] }) {
  const items = columns
    .map((name, i) => [name, cells[i]])
    .filter(([name, value]) => value !== null && /^property:(?!RecordingInfo:)/.test(name))
    .map(
      ([name, value]) =>
        html`<li title=${cellText(value)}><span class="quiet">${name.replace("property:", "")}</span> <bdi>${cellText(value)}</bdi></li>`,
    );
  return html`<ul class="chips" aria-label="Properties">${items}</ul>`;
}

const file = ({ name, url, chunks, sizeBytes, state }) => html`<li>
  <b title=${name}>${name}</b>
  ${state !== "complete" && badge(state)}
  <span title=${readable(url)}>${readable(url)}</span>
  ${count(chunks, "chunk")}, ${bytes(sizeBytes)}
</li>`;

function stream(parts) {
  const sum = (field) => parts.reduce((total, part) => total + Number(part[field] ?? 0), 0);
  const whole = { name: "live", url: "Still arriving", state: "complete" };
  return parts.length > 0 && file({ ...whole, chunks: sum("chunks"), sizeBytes: sum("sizeBytes") });
}

function Tracks({ entry, id, outline, time, version, revision, checks }) {
  const { timeline, entities = [], totalEntities = 0 } = outline;
  const cursor = useCursor(timeline ?? {}, time);
  const [limit, setLimit] = useState(FIRST_ENTITIES);
  const moving = entities.filter(({ density }) => density?.some(Boolean));
  const most = Math.max(...moving.map(({ density }) => Math.max(...density)));
  const roots = [...new Set(moving.map(({ path }) => rootOf(path)))];

  function track({ path, density = [], hasStatic, rows, sizeBytes }) {
    const hue = HUES[roots.indexOf(rootOf(path)) % HUES.length];
    const bar = density.some(Boolean)
      ? html`<div class="bar timed" ...${cursor.slider(path)}>
          <${Density} density=${density} most=${most} hue=${hue} />
        </div>`
      : html`<span class="bar">${hasStatic ? "static" : "not on this timeline"}</span>`;
    return html`<div class="track" key=${path}>
      <span class="path" title=${path}><bdi dir="ltr">${path}</bdi></span>
      ${bar}
      <span title=${`${count(rows, "row")}, ${bytes(sizeBytes)}`}>${bytes(sizeBytes)}</span>
    </div>`;
  }

  const shared = { entry, id, timeline, cursor };
  // The checks see only what has been committed.
  const isChecked = checks && !outline.layers.every(isLive);
  return html`<div style=${cursor.style}>
    ${timeline && html`<p class="quiet moment">Cursor at ${shortTime(timeline.kind, timeIn(timeline, time))}. Click a track to move it.</p>`}
    ${timeline && ticks(timeline)}
    <${Cameras} ...${shared} version=${version} />
    ${
      timeline &&
      html`<${Signals} ...${shared} version=${version} />
        <${Labels} ...${shared} />
        ${isChecked && html`<${Findings} ...${shared} revision=${revision} />`}`
    }
    <div class="tracks">
      ${[...new Set([...moving, ...entities])].slice(0, limit).map(track)}
      ${entities.length > limit && html`<div class="track"><span></span><p>${button(`Show ${number(entities.length - limit)} more`, true, () => setLimit(Infinity))}</p></div>`}
      ${entities.length <= limit && entities.length < totalEntities && html`<p class="quiet">The first ${entities.length} of ${number(totalEntities)} entities</p>`}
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
      pen.fillStyle = `oklch(0.68 0.09 ${hue} / ${rows > 0 ? 0.45 + 0.55 * Math.sqrt(rows / most) : 0})`;
      pen.fillRect(x, 0, 1, 1);
    });
  }, [density, most, hue]);
  return html`<canvas ref=${canvas} />`;
}
