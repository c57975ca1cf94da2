// Freezes the segments that the filter selects, as a fork.

import { call, VERSIONS } from "./api.js";
import { count } from "./format.js";
import { link } from "./links.js";
import { useAction } from "./load.js";
import { Input, problem, submit } from "./parts.js";
import { html } from "./preact/standalone.module.js";

export function FreezeForm({ entry, revision, where, total }) {
  const action = useAction();
  const freeze = ({ name }) =>
    action.run(async () => {
      await call(VERSIONS, "ForkDataset", {
        source: { dataset: entry.name, revision },
        name,
        where,
        frozen: true,
      });
      location.hash = link({ entry: name });
    });
  return html`
    <form class="pager" onSubmit=${submit(freeze)}>
      <span></span>
      <${Input} name="name" aria-label="Name of the fork" placeholder="Name of a frozen fork" required />
      <button disabled=${Boolean(action.busy)}>Freeze ${count(total, "segment")}</button>
    </form>
    ${problem(action.error)}`;
}
