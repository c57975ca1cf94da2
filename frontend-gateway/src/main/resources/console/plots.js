// A segment's signals and log, on its time axis.

import { BROWSE, call } from "./api.js";
import { scaleOf, seek } from "./axis.js";
import { count, number, shortTime } from "./format.js";
import { useLoad } from "./load.js";
import { loaded } from "./parts.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "./preact/standalone.module.js";
import uPlot from "./uplot/uPlot.esm.js";

const FIRST_PLOTS = 4;
const HEIGHT = 92;
const SCALARS = /:Scalars:scalars$/;

/** The width of a track's last column and of the gap before it, where the values' axis goes. */
const AXIS_WIDTH = 64;

/** A line breaks where values are this many times further apart than they usually are. */
const GAP = 2.5;

// These colours can be read on a light and on a dark page.
const GRID = "rgb(128 134 148 / 0.2)";
const AXIS_TEXT = "rgb(128 134 148)";
const colorOf = (series) => `oklch(0.66 0.15 ${(250 + series * 137.5) % 360})`;

const brief = (value) =>
  Math.abs(value) >= 1e6 || (value !== 0 && Math.abs(value) < 1e-4)
    ? value.toExponential(1)
    : String(Number(value.toPrecision(4)));

export function Signals({ entry, id, timeline, cursor, version }) {
  const [all, setAll] = useState(false);
  const load = (signal) =>
    call(BROWSE, "PlotSegment", { segmentId: id, timeline: timeline.name }, { entry, signal });
  function draw({ parts, plots = [], morePlots, log, totalLogLines }) {
    // Scalars were logged to be plotted, and come first. Poses and the like wait until they are asked for.
    const first = Math.min(
      FIRST_PLOTS,
      plots.filter(({ column }) => SCALARS.test(column)).length || FIRST_PLOTS,
    );
    return html`
      ${(all ? plots : plots.slice(0, first)).map((plot) => html`<${Plot} key=${plot.column} plot=${plot} parts=${parts} cursor=${cursor} />`)}
      ${
        plots.length > first &&
        html`<div class="track"><span></span><p>
          <button onClick=${() => setAll(!all)}>${all ? "Show fewer plots" : `Show ${count(plots.length - first, "more plot")}`}</button>
          ${all && morePlots && " The viewer has the other signals."}
        </p></div>`
      }
      ${log && html`<${Log} timeline=${timeline} lines=${log} total=${totalLogLines} cursor=${cursor} />`}`;
  }
  return loaded(useLoad(load, [], { version }), draw);
}

function Plot({ plot, parts, cursor }) {
  const { column, series, moreSeries } = plot;
  const holder = useRef();
  const reaches = useMemo(() => series.map(reach), [plot]);
  useLayoutEffect(() => {
    const node = holder.current;
    const size = () => ({ width: node.clientWidth, height: HEIGHT });
    const xs = Array.from({ length: 2 * parts }, (_, i) => (i >> 1) + 0.5);
    const ys = series.map((one, i) => points(one, parts, reaches[i]));
    const chart = new uPlot({ ...size(), ...options(series, parts) }, [xs, ...ys], node);
    const resizing = new ResizeObserver(() => chart.setSize(size()));
    resizing.observe(node);
    return () => {
      resizing.disconnect();
      chart.destroy();
    };
  }, [plot]);

  const name = column.replace(SCALARS, "");
  const part = Math.min(parts - 1, Math.floor(cursor.fraction * parts));
  const key = (one, i) => html`<span>
    <i style=${{ background: colorOf(i) }} />${series.length > 1 && html`<bdi>${one.name}</bdi> `}<b>${valueAt(one, part, reaches[i])}</b>
  </span>`;
  return html`<div class="track tall">
    <span class="path" title=${column}><bdi dir="ltr">${name}</bdi></span>
    <div class="plot">
      <div ref=${holder} />
      <div class="timed" ...${cursor.slider(`Plot of ${name}`)} />
      <div class="legend">${series.map(key)}${moreSeries && "and more"}</div>
    </div>
  </div>`;
}

const options = (series, parts) => ({
  padding: [6, 0, 6, 0],
  cursor: { show: false },
  legend: { show: false },
  scales: { x: { time: false, range: [0, parts] } },
  axes: [
    { show: false },
    {
      side: 1,
      size: AXIS_WIDTH,
      space: 24,
      stroke: AXIS_TEXT,
      font: "11px system-ui, sans-serif",
      ticks: { show: false },
      grid: { stroke: GRID, width: 1 },
      values: (_, values) => values.map(brief),
    },
  ],
  series: [
    {},
    ...series.map((_, i) => ({ stroke: colorOf(i), width: 1.5, cap: "round", points: { show: false } })),
  ],
});

/** How many parts a series' line spans without a value. */
function reach({ parts }) {
  const steps = parts.slice(1).map((part, i) => part - parts[i]);
  return GAP * (steps.toSorted((a, b) => a - b)[steps.length >> 1] ?? 1);
}

/** The least and the greatest value of each part. To uPlot, null is a gap, and undefined is passed over. */
function points({ parts, min, max }, total, reach) {
  const ys = Array.from({ length: 2 * total });
  parts.forEach((part, i) => {
    const falling = i > 0 && max[i] < max[i - 1];
    ys.splice(2 * part, 2, ...(falling ? [max[i], min[i]] : [min[i], max[i]]));
    if (i > 0 && part - parts[i - 1] > reach) ys.fill(null, 2 * parts[i - 1] + 2, 2 * part);
  });
  return ys;
}

/** The latest value, or the range of the values, at a part. A gap has none. */
function valueAt({ parts, min, max }, part, reach) {
  const at = parts.findLastIndex((one) => one <= part);
  if (at < 0 || part - parts[at] > reach) return "–";
  return [...new Set([brief(min[at]), brief(max[at])])].join(" to ");
}

function Log({ timeline, lines, total, cursor }) {
  const { marks, rows } = useMemo(() => {
    const { cover } = scaleOf(timeline);
    const tone = (level) =>
      /^(ERR|CRIT|FATAL)/i.test(level) ? "failed" : /^WARN/i.test(level) ? "warning" : "";
    return {
      marks: lines.map(({ time, level }) => html`<i class=${tone(level)} style=${cover(time, time)} />`),
      rows: lines.map(
        ({ time = "0", level, text }) => html`<li>
          <button class="time" onClick=${() => seek(time)}>${shortTime(timeline.kind, time)}</button>
          <span class=${tone(level)}>${level}</span>
          <bdi>${text}</bdi>
        </li>`,
      ),
    };
  }, [lines, timeline]);
  const size =
    lines.length < total
      ? `The first ${number(lines.length)} of ${count(total, "line")}`
      : count(total, "line");
  return html`<div class="track tall log">
    <span class="name">Log<small>${size}</small></span>
    <div>
      <div class="bar timed marks" ...${cursor.slider("Log")}>${marks}</div>
      <ol class="lines">${rows}</ol>
    </div>
  </div>`;
}
