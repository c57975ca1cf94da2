// The tracks of a segment's labelled spans and of its findings, and the form that labels a span.

import { BROWSE, call } from "./api.js";
import { scaleOf, seek } from "./axis.js";
import { number, shortTime } from "./format.js";
import { go } from "./links.js";
import { useAction, useLoad } from "./load.js";
import { button, Input, loaded, problem, submit } from "./parts.js";
import { html } from "./preact/standalone.module.js";

const MAX_FINDINGS = 1000;

export function Labels({ entry, id, timeline, cursor }) {
  const saving = useAction();
  const load = (signal) => call(BROWSE, "ListSpanLabels", { segmentId: id }, { entry, signal });
  const result = useLoad(load, [], { version: saving.result });
  const save = ({ label }) =>
    saving.run(async () => {
      const [start, end] = cursor.span.map(String);
      const request = { segmentId: id, timeline: timeline.name, start, end, label };
      const reply = await call(BROWSE, "LabelSpan", request, { entry });
      cursor.deselect();
      return reply;
    });

  function draw({ timeline: labelled = timeline, spans = [], more }) {
    if (labelled.name !== timeline.name) {
      const show = () => go({ timeline: labelled.name, time: "" }, { replace: true });
      return html`<div class="track tall labels">
        <span class="name">Labels</span>
        <p>This dataset's spans are labelled on another timeline. ${button(`Show ${labelled.name}`, true, show)}</p>
      </div>`;
    }
    const hint = entry.writable && "Drag along any track to label a span.";
    const form =
      entry.writable &&
      cursor.span &&
      html`<form class="toolbar small" onSubmit=${submit(save)}>
        <span>${range(timeline, ...cursor.span)}</span>
        <${Input} name="label" aria-label="Label of the span" placeholder="grasp" required maxlength="1000" />
        <button class="primary" disabled=${Boolean(saving.busy)}>Label span</button>
      </form>`;
    const item = ({ detail }) => html`<bdi>${detail}</bdi>`;
    return (
      (spans.length > 0 || hint) &&
      html`<${Spans} name="Labels" tone="labels" ...${{ timeline, cursor, spans, more, item }} empty=${hint}>
        ${form}${problem(saving.error)}
      <//>`
    );
  }
  return loaded(result, draw);
}

export function Findings({ entry, id, timeline, cursor, revision }) {
  const request = { segmentIds: [id], timeline: timeline.name, limit: MAX_FINDINGS };
  const load = (signal) => call(BROWSE, "ListFindings", request, { entry, signal });
  const item = ({ check, column, detail }) =>
    html`<b>${check}</b><bdi>${detail}</bdi><bdi class="quiet">${column}</bdi>`;
  return loaded(
    useLoad(load, [], { version: revision }),
    ({ spans = [], more }) =>
      html`<${Spans} name="Findings" tone="findings" ...${{ timeline, cursor, spans, more, item }} empty="The checks found nothing." />`,
  );
}

const range = ({ kind }, start = "0", end = "0") =>
  start === end ? shortTime(kind, start) : `${shortTime(kind, start)} – ${shortTime(kind, end)}`;

function Spans({ name, tone, timeline, cursor, spans, more, item, empty, children }) {
  const { cover } = scaleOf(timeline);
  const mark = ({ start, end, check, detail }) => html`<i style=${cover(start, end)}>${check ?? detail}</i>`;
  const row = (span) => html`<li>
    <button class="time" onClick=${() => seek(span.start ?? 0)}>${range(timeline, span.start, span.end)}</button>
    ${item(span)}
  </li>`;
  const inOrder = spans.toSorted((a, b) => Number(BigInt(a.start ?? 0) - BigInt(b.start ?? 0)));
  return html`<div class="track tall ${tone}">
    <span class="name">${name}${more && html`<small>The first ${number(spans.length)}</small>`}</span>
    <div>
      <div class="bar timed spans" ...${cursor.slider(name)}>${spans.length > 0 ? inOrder.map(mark) : empty}</div>
      ${children}
      <ol class="lines">${inOrder.map(row)}</ol>
    </div>
  </div>`;
}
