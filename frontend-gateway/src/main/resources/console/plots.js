// A segment's signals and log, on its time axis.

import { BROWSE, call } from "./api.js";
import { scaleOf } from "./axis.js";
import { count, number, shortTime } from "./format.js";
import { segmentUrl } from "./links.js";
import { useLoad } from "./load.js";
import { loaded } from "./parts.js";
import { html, useMemo, useState } from "./preact/standalone.module.js";

const FIRST_PLOTS = 3;
const HEIGHT = 100;

/** A line breaks where values are this many times further apart than they usually are. */
const GAP = 2.5;

const colorOf = (series) => `oklch(0.68 0.14 ${(250 + series * 137.5) % 360})`;
const brief = (value) => String(Number(value.toPrecision(3)));

export function Signals({ entry, id, timeline, cursor, version }) {
  const [all, setAll] = useState(false);
  const load = (signal) =>
    call(BROWSE, "PlotSegment", { segmentId: id, timeline: timeline.name }, { entry, signal });
  const draw = ({ parts, plots = [], morePlots, log, totalLogLines }) => html`
    ${(all ? plots : plots.slice(0, FIRST_PLOTS)).map((plot) => html`<${Plot} plot=${plot} parts=${parts} cursor=${cursor} />`)}
    ${
      plots.length > FIRST_PLOTS &&
      html`<p class="quiet moment">
        <button onClick=${() => setAll(!all)}>${all ? "Show fewer plots" : `Show ${count(plots.length - FIRST_PLOTS, "more plot")}`}</button>
        ${all && morePlots && " The viewer has the other signals."}
      </p>`
    }
    ${log && html`<${Log} entry=${entry} id=${id} timeline=${timeline} lines=${log} total=${totalLogLines} cursor=${cursor} />`}`;
  return loaded(useLoad(load, [timeline.name], { version }), draw);
}

function Plot({ plot, parts, cursor }) {
  const { column, series, moreSeries } = plot;
  const { least, most, lines } = useMemo(() => {
    const least = Math.min(...series.flatMap(({ min }) => min));
    const most = Math.max(...series.flatMap(({ max }) => max));
    const y = (value) =>
      (most === least ? HEIGHT / 2 : (HEIGHT * (most - value)) / (most - least)).toFixed(1);
    return {
      least,
      most,
      lines: series.map((one, i) => html`<path d=${line(one, y)} stroke=${colorOf(i)} />`),
    };
  }, [plot]);
  const name = column.replace(/:Scalars:scalars$/, "");
  const key = ({ name }, i) => html`<span style=${{ color: colorOf(i) }}>${name} </span>`;
  return html`<div class="track tall">
    <div class="legend">
      <div class="path" title=${column}><bdi dir="ltr">${name}</bdi></div>
      ${series.length > 1 && series.map(key)}${moreSeries && "and more"}
    </div>
    <a class="plot timed" aria-label="Open the plot of ${name} in Rerun" ...${cursor.linkProps}>
      <svg viewBox="0 -5 ${parts} ${HEIGHT + 10}" preserveAspectRatio="none">${lines}</svg>
    </a>
    <span class="range">${brief(most)}<br />${brief(least)}</span>
  </div>`;
}

/** An SVG path through the least and the greatest value of each part. */
function line({ parts, min, max }, y) {
  const steps = parts.slice(1).map((part, i) => part - parts[i]);
  const usual = steps.toSorted((a, b) => a - b)[steps.length >> 1];
  const point = (part, i) =>
    `${i === 0 || steps[i - 1] > GAP * usual ? "M" : "L"}${part + 0.5} ${y(min[i])}V${y(max[i])}`;
  return parts.map(point).join("");
}

function Log({ entry, id, timeline, lines, total, cursor }) {
  const { marks, rows } = useMemo(() => {
    const { fractionOf } = scaleOf(timeline);
    const tone = (level) =>
      /^(ERR|CRIT|FATAL)/i.test(level) ? "failed" : /^WARN/i.test(level) ? "warning" : "";
    return {
      marks: lines.map(
        ({ time, level }) =>
          html`<i class=${tone(level)} style=${{ left: `${fractionOf(time) * 99.7}%` }} />`,
      ),
      rows: lines.map(
        ({ time = "0", level, text }) => html`<li>
          <a href=${segmentUrl(entry, id, timeline, time)}>${shortTime(timeline.kind, time)}</a>
          <span class=${tone(level)}>${level}</span>
          <bdi>${text}</bdi>
        </li>`,
      ),
    };
  }, [lines]);
  const size =
    lines.length < total
      ? `The first ${number(lines.length)} of ${count(total, "line")}`
      : count(total, "line");
  return html`<div class="track tall">
    <div class="legend"><div>Log</div>${size}</div>
    <div>
      <a class="bar timed marks" aria-label="Open the log in Rerun" ...${cursor.linkProps}>${marks}</a>
      <ol class="log">${rows}</ol>
    </div>
  </div>`;
}
