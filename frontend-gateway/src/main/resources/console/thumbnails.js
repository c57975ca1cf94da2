// Camera thumbnails: the gallery, the covers of hits, and a segment's strips of frames.

import { BROWSE, stream } from "./api.js";
import { scaleOf } from "./axis.js";
import { cellText, shortTime } from "./format.js";
import { linkWith, segmentUrl } from "./links.js";
import { useLoad } from "./load.js";
import { idLink, loaded, problem } from "./parts.js";
import { html, useEffect, useRef } from "./preact/standalone.module.js";

const MAX_COVERS = 100;
const CARD_PROPERTIES = 3;

/** A strip has this many places. Each shows the first frame of its part of the timeline. */
const PLACES = 8;

/** A canvas, because the page's policy allows no image from a data URL. */
function Picture({ jpeg, label }) {
  const canvas = useRef();
  useEffect(() => {
    const node = canvas.current;
    createImageBitmap(new Blob([Uint8Array.from(atob(jpeg), (byte) => byte.charCodeAt(0))])).then((image) => {
      Object.assign(node, { width: image.width, height: image.height });
      node.getContext("2d").drawImage(image, 0, 0);
    });
  }, [jpeg]);
  return html`<canvas ref=${canvas} class="picture" role="img" aria-label=${label} />`;
}

/** Loads a map from each of the first segments to its first camera, which has one frame. */
export function useCovers(entry, ids = [], version = "") {
  const segmentIds = [...new Set(ids)].slice(0, MAX_COVERS);
  async function load(signal) {
    const replies = await stream(BROWSE, "GetThumbnails", { segmentIds, coverOnly: true }, { entry, signal });
    return new Map(
      replies.map(({ segmentId, cameras }) => [segmentId, cameras?.[0] ?? { problem: "No camera" }]),
    );
  }
  return useLoad(load, segmentIds, { version });
}

export const cover = (camera) =>
  camera?.frames &&
  html`<${Picture} key=${camera.frames[0].jpeg} jpeg=${camera.frames[0].jpeg} label=${camera.entity} />`;

export function Gallery({ entry, page: { segments, columns }, here, version }) {
  const covers = useCovers(
    entry,
    segments.map(({ id }) => id),
    version,
  );
  function card({ id, cells = [] }) {
    const camera = covers.data?.get(id);
    const href = linkWith({ segment: id, time: "" });
    const properties = columns
      .map((name, i) => [name, cells[i]])
      .filter(([name, value]) => value !== null && /^property:(?!RecordingInfo:)/.test(name))
      .slice(0, CARD_PROPERTIES)
      .map(
        ([name, value]) =>
          html`<p title=${name}><span class="quiet">${name.split(":").at(-1)}</span> ${cellText(value)}</p>`,
      );
    return html`<li key=${id}>
      <a class="cover" href=${href} tabindex="-1">${cover(camera) || camera?.problem || (covers.loading && "Making a thumbnail…")}</a>
      ${idLink(id, href, id === here.segment)}
      ${properties}
    </li>`;
  }
  return html`${problem(covers.error)}<ul class="gallery">${segments.map(card)}</ul>`;
}

export function Cameras({ entry, id, timeline, version }) {
  const load = (signal) => stream(BROWSE, "GetThumbnails", { segmentIds: [id] }, { entry, signal });
  function strip({ entity, frames = [], problem: whyNone }) {
    const places = new Map();
    for (const { jpeg, times = {} } of frames) {
      const time = timeline && Object.hasOwn(times, timeline.name) ? times[timeline.name] : undefined;
      const place =
        time === undefined
          ? 0
          : Math.min(PLACES - 1, Math.floor(scaleOf(timeline).fractionOf(time) * PLACES + 0.1));
      const title = time === undefined ? entity : `${entity} at ${shortTime(timeline.kind, time)}`;
      const href = time === undefined ? segmentUrl(entry, id) : segmentUrl(entry, id, timeline, time);
      if (!places.has(place))
        places.set(
          place,
          html`<a href=${href} title=${title} style=${{ gridArea: `1 / ${place + 1}` }}><${Picture} jpeg=${jpeg} label=${title} /></a>`,
        );
    }
    return html`<div class="track tall">
      <span class="path" title=${entity}><bdi dir="ltr">${entity}</bdi></span>
      <div><div class="frames">${[...places.values()]}</div>${whyNone}</div>
    </div>`;
  }
  return loaded(useLoad(load, [], { version }), ([{ cameras = [] }]) => cameras.map(strip));
}
