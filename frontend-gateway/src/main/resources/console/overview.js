// What a dataset holds, above its segments: hours, the robots' tasks, and findings.

import { BROWSE, call } from "./api.js";
import { bytes, count, duration, number } from "./format.js";
import { link } from "./links.js";
import { useLoad } from "./load.js";
import { button } from "./parts.js";
import { html } from "./preact/standalone.module.js";

const FLAGGED = "findings() > 0";
const SHOWN_TASKS = 6;
const quoted = (text, quote) => quote + text.replaceAll(quote, quote + quote) + quote;

export function Overview({ entry, summary, checks, startChecks }) {
  const version = summary.revision;
  const overview = useLoad((signal) => call(BROWSE, "GetOverview", {}, { entry, signal }), [], { version });
  const countFlagged = async (signal) =>
    checks ? call(BROWSE, "ListSegments", { filter: FLAGGED, limit: 0 }, { entry, signal }) : undefined;
  const flagged = useLoad(countFlagged, [checks], { version });

  const figure = ({ data, error }, draw) =>
    data ? draw(data) : html`<span title=${error?.message}>${error ? "–" : "…"}</span>`;
  const tile = (name, value) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`;
  const findings = ({ total }) =>
    total
      ? html`<a href=${link({ entry: entry.name, filter: FLAGGED })}>${count(total, "segment")}</a>`
      : "None";
  const { taskColumn, tasks = [], totalTasks } = overview.data ?? {};
  const task = ({ name = "", segments }) => html`<li title=${name}>
    <a href=${link({ entry: entry.name, filter: `${quoted(taskColumn, '"')} = ${quoted(name, "'")}` })}><bdi>${name}</bdi></a>
    ${" "}<span class="quiet">${number(segments)}</span>
  </li>`;
  return html`
    <dl class="tiles">
      ${tile("Segments", number(summary.segments))}
      ${tile(
        "Recorded",
        figure(overview, ({ hours }) => (hours ? duration(hours * 3600) : "–")),
      )}
      ${tile(
        "Robot tasks",
        figure(overview, ({ totalTasks }) => (totalTasks ? number(totalTasks) : "–")),
      )}
      ${tile("Findings", checks ? figure(flagged, findings) : button(`Check ${bytes(summary.sizeBytes)}`, true, startChecks))}
    </dl>
    <ul class="chips" aria-label="Robot tasks">
      ${tasks.slice(0, SHOWN_TASKS).map(task)}
      ${totalTasks > SHOWN_TASKS && html`<li class="quiet">and ${number(totalTasks - SHOWN_TASKS)} more</li>`}
    </ul>`;
}
