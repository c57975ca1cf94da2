// The time axis that a segment's tracks share, with its cursor and its selected span.

import { shortTime } from "./format.js";
import { go } from "./links.js";
import { html, useRef, useState } from "./preact/standalone.module.js";

const TICKS = 4;
const KEY_STEP = 0.02;
const DRAG_PIXELS = 4;

/** Longer times, such as dates, leave room only for the two ends of the axis. */
const MAX_TICK_CHARS = 10;

const clamp = (fraction) => Math.min(1, Math.max(0, fraction));

/** Converts between times and fractions of the timeline's range. */
export function scaleOf(timeline) {
  const start = BigInt(timeline.start ?? 0);
  const span = BigInt(timeline.end ?? 0) - start;
  const fractionOf = (time = 0) => (span === 0n ? 0 : clamp(Number(BigInt(time) - start) / Number(span)));
  return {
    timeAt: (fraction) => start + (span * BigInt(Math.round(fraction * 1e6)) + 500_000n) / 1_000_000n,
    fractionOf,
    /** The style of something that covers a span. */
    cover: (from, to) => ({
      left: `min(${fractionOf(from) * 100}%, 100% - 3px)`,
      width: `${(fractionOf(to) - fractionOf(from)) * 100}%`,
    }),
  };
}

/** The time that an address names, or else the timeline's start. */
export const timeIn = (timeline, text) => BigInt(/^-?\d{1,19}$/.test(text) ? text : (timeline.start ?? 0));

export const seek = (time) => go({ time: String(time) }, { replace: true });

export function ticks(timeline) {
  const { timeAt } = scaleOf(timeline);
  const all = Array.from({ length: TICKS + 1 }, (_, i) => shortTime(timeline.kind, timeAt(i / TICKS)));
  const shown = all.every((tick) => tick.length <= MAX_TICK_CHARS) ? all : [all[0], all[TICKS]];
  return html`<div class="track axis"><span></span><div>${shown.map((tick) => html`<span>${tick}</span>`)}</div></div>`;
}

/**
 * A click, a tap or an arrow key on a track moves the cursor, which the address holds. Dragging, or
 * Shift with an arrow key, selects a `span`. `slider(label)` gives the properties of such a track.
 */
export function useCursor(timeline, timeText) {
  const { timeAt, fractionOf, cover } = scaleOf(timeline);
  const time = timeIn(timeline, timeText);
  const [selection, select] = useState();
  const [pointed, point] = useState();
  const press = useRef();

  function under(event) {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    return timeAt(clamp((event.clientX - left) / width));
  }
  const isDrag = (event) => Math.abs(event.clientX - press.current.x) >= DRAG_PIXELS;
  const pointer = {
    onPointerDown(event) {
      if (event.button !== 0) return;
      event.currentTarget.setPointerCapture(event.pointerId);
      press.current = { x: event.clientX, time: under(event) };
    },
    onPointerMove(event) {
      point(under(event));
      if (press.current && isDrag(event)) select([press.current.time, under(event)]);
    },
    onPointerUp(event) {
      if (!press.current) return;
      select(isDrag(event) ? [press.current.time, under(event)] : undefined);
      seek(press.current.time);
      press.current = undefined;
    },
    onPointerCancel() {
      press.current = undefined;
    },
    onPointerLeave: () => point(undefined),
  };
  function onKeyDown(event) {
    const step = timeAt(KEY_STEP) - timeAt(0) || 1n;
    const from = event.shiftKey && selection ? selection[1] : time;
    const wanted = { ArrowLeft: from - step, ArrowRight: from + step, Home: timeAt(0), End: timeAt(1) }[
      event.key
    ];
    if (wanted === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    const to = wanted < timeAt(0) ? timeAt(0) : wanted > timeAt(1) ? timeAt(1) : wanted;
    select(event.shiftKey ? [selection?.[0] ?? time, to] : undefined);
    point(undefined);
    if (!event.shiftKey) seek(to);
  }

  const span = selection?.toSorted((a, b) => Number(a - b));
  const covered = span ? cover(...span) : { left: "0%", width: "0%" };
  const shown = pointed ?? time;
  return {
    span,
    deselect: () => select(undefined),
    /** The time whose values are shown: the one under the pointer, or else the cursor's. */
    shown,
    fraction: fractionOf(shown),
    style: {
      "--cursor": `${fractionOf(time) * 100}%`,
      "--span-left": covered.left,
      "--span-width": covered.width,
    },
    slider: (label) => ({
      role: "slider",
      tabindex: 0,
      "aria-label": label,
      "aria-valuenow": Math.round(fractionOf(time) * 100),
      "aria-valuetext": shortTime(timeline.kind, time),
      onKeyDown,
      ...pointer,
    }),
  };
}
