// Finds the spans of time in which a condition on the signals holds, and those that the quality checks report.

import { BROWSE, call } from "./api.js";
import { count, shortTime } from "./format.js";
import { hit, hitLinks } from "./hits.js";
import { go } from "./links.js";
import { useLoad } from "./load.js";
import { Input, loaded, more, notice, submit, table } from "./parts.js";
import { html, useState } from "./preact/standalone.module.js";
import { useCovers } from "./thumbnails.js";

export function FindTab({ entry, here, summary }) {
  const request = { condition: here.condition, atLeast: here.for, timeline: here.timeline };
  return html`
    <form class="toolbar" onSubmit=${submit(go)}>
      <${Input} name="condition" type="search" aria-label="Condition" required value=${here.condition}
        placeholder=${'A condition, such as "/arm/gripper:Scalars:scalars" < 0.03'} />
      <${Input} name="for" class="short" aria-label="For at least" placeholder="For at least…" value=${here.for} />
      <${Input} name="timeline" class="short" aria-label="On timeline" placeholder="On timeline…" value=${here.timeline} />
      <button class="primary">Find</button>
    </form>
    ${here.condition && html`<${Spans} method="FindSpans" none="The condition holds nowhere." key=${JSON.stringify(request)} entry=${entry} request=${request} version=${summary.revision} />`}`;
}

export function FindingsTab({ entry, here, summary }) {
  const request = { timeline: here.timeline };
  return html`<${Spans} method="ListFindings" none="The checks found nothing." key=${here.timeline} entry=${entry} request=${request} version=${summary.revision} />`;
}

function Spans({ method, none, entry, request, version }) {
  const [limit, setLimit] = useState(100);
  const load = (signal) => call(BROWSE, method, { ...request, limit }, { entry, signal });
  const result = useLoad(load, [limit], { version });
  const moments = result.data?.spans?.map(({ segmentId, start }) => ({ segmentId, time: start }));
  const covers = useCovers(entry, moments, { timeline: result.data?.timeline.name });
  function draw({ spans = [], timeline, more: cut }) {
    if (spans.length === 0) return notice(none);
    const row = ({ start = "0", end = "0", check, column, detail }, i) => html`<tr>
      <td>${hit(entry, moments[i], timeline, covers)}</td>
      <td>${shortTime(timeline.kind, start)}</td>
      <td>${shortTime(timeline.kind, end)}</td>
      <td class="wrap">${check && html`<span class="badge warning">${check}</span> ${detail}<p class="quiet">${column}</p>`}</td>
      <td>${hitLinks(entry, moments[i], timeline)}</td>
    </tr>`;
    return html`
      ${table(["Segment", `From (${timeline.name})`, "To", "", ""], spans.map(row))}
      ${cut && more(`The first ${count(spans.length, "span")}`, limit, setLimit)}`;
  }
  return loaded(result, draw, { keep: true });
}
