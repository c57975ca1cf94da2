// The time axis that a segment's tracks share.

import { shortTime } from "./format.js";
import { segmentUrl } from "./links.js";
import { html, useState } from "./preact/standalone.module.js";

const TICKS = 4;
const KEY_STEP = 0.02;

/** Longer times, such as dates, leave room only for the two ends of the axis. */
const MAX_TICK_CHARS = 10;

const clamp = (fraction) => Math.min(1, Math.max(0, fraction));

/** Converts between times and fractions of the timeline's range. */
export function scaleOf(timeline) {
  const start = BigInt(timeline.start ?? 0);
  const span = BigInt(timeline.end ?? 0) - start;
  return {
    timeAt: (fraction) => start + (span * BigInt(Math.round(fraction * 1e6)) + 500_000n) / 1_000_000n,
    fractionOf: (time = 0) => (span === 0n ? 0 : clamp(Number(BigInt(time) - start) / Number(span))),
  };
}

export function ticks(timeline) {
  const { timeAt } = scaleOf(timeline);
  const all = Array.from({ length: TICKS + 1 }, (_, i) => shortTime(timeline.kind, timeAt(i / TICKS)));
  const shown = all.every((tick) => tick.length <= MAX_TICK_CHARS) ? all : [all[0], all[TICKS]];
  return html`<div class="track axis"><span></span><div>${shown.map((tick) => html`<span>${tick}</span>`)}</div></div>`;
}

/**
 * Gives `linkProps` for a link as wide as the axis. It leads to the viewer at the cursor, which
 * follows the pointer, a tap and the arrow keys.
 */
export function useCursor(entry, segment, timeline, firstTime) {
  const { timeAt, fractionOf } = scaleOf(timeline ?? {});
  const [time, setTime] = useState(/^-?\d{1,19}$/.test(firstTime) ? BigInt(firstTime) : timeAt(0));
  function move(event, to) {
    // A tap follows the link before the next drawing.
    event.currentTarget.href = segmentUrl(entry, segment, timeline, to);
    setTime(to);
  }
  function point(event) {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    move(event, timeAt(clamp((event.clientX - left) / width)));
  }
  function onKeyDown(event) {
    const direction = { ArrowLeft: -1n, ArrowRight: 1n }[event.key];
    if (!direction || event.altKey || event.metaKey) return;
    event.preventDefault();
    const to = time + direction * (timeAt(KEY_STEP) - timeAt(0) || 1n);
    move(event, to < timeAt(0) ? timeAt(0) : to > timeAt(1) ? timeAt(1) : to);
  }
  const href = segmentUrl(entry, segment, timeline, time);
  return {
    time,
    fraction: fractionOf(time),
    linkProps: { href, onPointerMove: point, onPointerDown: point, onKeyDown },
  };
}
