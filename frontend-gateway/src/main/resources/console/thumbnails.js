// Camera thumbnails: the gallery, the covers of hits, and a segment's strips of frames.

import { BROWSE, stream } from "./api.js";
import { scaleOf, seek } from "./axis.js";
import { cellText, shortTime } from "./format.js";
import { linkWith } from "./links.js";
import { useLoad } from "./load.js";
import { badge, idLink, isLive, loaded, problem } from "./parts.js";
import { html, useEffect, useRef } from "./preact/standalone.module.js";

const COVERS_AT_A_TIME = 100;
const CARD_PROPERTIES = 3;

/** These properties come first on a card. */
const TELLING = /:(task|success)$|^property:review:/;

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

/**
 * Loads one frame for each of `moments`, which are segments with or without a time on `timeline`.
 * The result's `of(moment)` gives a camera that has that frame.
 */
export function useCovers(entry, moments = [], { timeline, version } = {}) {
  const keyOf = ({ segmentId, time }) => JSON.stringify([segmentId, time]);
  async function load(signal) {
    const cameras = new Map();
    for (let first = 0; first < moments.length; first += COVERS_AT_A_TIME) {
      const some = moments.slice(first, first + COVERS_AT_A_TIME);
      const times = timeline && some.map(({ time = "0" }) => time);
      const request = {
        segmentIds: some.map(({ segmentId }) => segmentId),
        coverOnly: true,
        timeline,
        times,
      };
      const replies = await stream(BROWSE, "GetThumbnails", request, { entry, signal });
      for (const [i, reply] of replies.entries()) cameras.set(keyOf(some[i]), reply.cameras?.[0]);
    }
    return cameras;
  }
  const result = useLoad(load, [timeline, moments.map(keyOf)], { version });
  return { ...result, of: (moment) => result.data?.get(keyOf(moment)) };
}

export const cover = (camera) =>
  camera?.frames &&
  html`<${Picture} key=${camera.frames[0].jpeg} jpeg=${camera.frames[0].jpeg} label=${camera.entity} />`;

export function Gallery({ page: { segments, columns }, here, covers }) {
  function card({ id, layers, cells = [] }) {
    const camera = covers.of({ segmentId: id });
    const href = linkWith({ segment: id, time: "" });
    const properties = columns
      .map((name, i) => [name, cells[i]])
      .filter(([name, value]) => value !== null && /^property:(?!RecordingInfo:)/.test(name))
      .sort(([a], [b]) => TELLING.test(b) - TELLING.test(a))
      .slice(0, CARD_PROPERTIES)
      .map(
        ([name, value]) =>
          html`<p title=${name}><span class="quiet">${name.split(":").at(-1)}</span> ${cellText(value)}</p>`,
      );
    return html`<li key=${id}>
      <a class="cover" href=${href} tabindex="-1">${cover(camera) || camera?.problem || (covers.loading ? "Making a thumbnail…" : "No camera")}</a>
      ${layers.some(isLive) && badge("live")}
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
      if (!places.has(place))
        places.set(
          place,
          html`<button title=${title} style=${{ gridArea: `1 / ${place + 1}` }} onClick=${() => time !== undefined && seek(time)}><${Picture} jpeg=${jpeg} label=${title} /></button>`,
        );
    }
    return html`<div class="track tall">
      <span class="path" title=${entity}><bdi dir="ltr">${entity}</bdi></span>
      <div><div class="frames">${[...places.values()]}</div>${whyNone}</div>
    </div>`;
  }
  return loaded(useLoad(load, [], { version }), ([{ cameras = [] }]) => cameras.map(strip));
}
