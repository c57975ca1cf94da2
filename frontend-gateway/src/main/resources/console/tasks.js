// A dataset's tasks, kept up to date while they are on screen.

import { BROWSE, call, TASKS } from "./api.js";
import { count, date, number, readable } from "./format.js";
import { go } from "./links.js";
import { useAction, useLoad } from "./load.js";
import { badge, button, checkbox, loaded, more, notice, problem, table } from "./parts.js";
import { html, useState } from "./preact/standalone.module.js";

const REFRESH_MS = 2000;

export function TasksTab({ entry, here }) {
  const problemsOnly = Boolean(here.problems);
  const [limit, setLimit] = useState(200);
  const cancelling = useAction();
  const load = (signal) => call(BROWSE, "ListTasks", { problemsOnly, limit }, { entry, signal });
  const result = useLoad(load, [problemsOnly, limit], { everyMs: REFRESH_MS, version: cancelling.result });
  const cancel = (id) => cancelling.run(() => call(TASKS, "CancelPendingTasks", { ids: [id] }));

  function row({ id, kind, status, subject, message, updatedAt, running, done = 0, total }) {
    const pending = status === "pending";
    const progress = html`<p class="quiet"><progress max=${total} value=${done} aria-label="Progress" /> ${Math.floor((100 * done) / total)}%</p>`;
    return html`<tr key=${id}>
      <td>${badge(status === "success" && message ? "warning" : pending && running ? "running" : status)}</td>
      <td>${kind}</td>
      <td class="wrap">${readable(subject)}${message && html`<p class="quiet">${message}</p>`}${pending && total && progress}</td>
      <td>${date(updatedAt)}</td>
      <td>${pending && entry.mayChange && button("Cancel", !cancelling.busy, () => cancel(id))}</td>
    </tr>`;
  }

  function draw({ tasks = [], counts = {} }) {
    const total = Object.values(counts).reduce((sum, part) => sum + part, 0);
    if (total === 0) return notice("No tasks yet.");
    const totals = Object.entries(counts)
      .sort()
      .map(([status, part]) => html`<span class="badge ${status}">${number(part)} ${status}</span>`);
    return html`
      <div class="toolbar"><progress max=${total} value=${total - (counts.pending ?? 0)} aria-label="Ended tasks" />${totals}</div>
      ${tasks.length === 0 ? notice("No task has had a problem.") : table(["Status", "Kind", "Subject", "Updated", ""], tasks.map(row))}
      ${tasks.length >= limit && total > limit && more(`The newest ${number(limit)} of ${count(total, "task")}`, limit, setLimit)}`;
  }

  return html`
    <div class="toolbar">${checkbox("Failed and truncated only", problemsOnly, (on) => go({ problems: on && "yes" }))}</div>
    ${problem(cancelling.error)}
    ${loaded(result, draw, { keep: true })}`;
}
