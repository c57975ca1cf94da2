// Steps through a page of segments, and labels the open one.

import { call, FLIGHT } from "./api.js";
import { go } from "./links.js";
import { useAction } from "./load.js";
import { button, Input, problem, submit } from "./parts.js";
import { html } from "./preact/standalone.module.js";

const VERDICT = "review:verdict";

function label(entry, id, name, value) {
  const action = { dataset: entry.name, segments: [id], properties: { [name]: value }, parse: true };
  const bytes = new TextEncoder().encode(JSON.stringify(action));
  const body = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return call(FLIGHT, "DoAction", { type: "label", body });
}

/** Gives the `controls` for the segment `id`, which is among `ids`, and what their `keys` do. */
export function useReview(entry, id, ids) {
  const action = useAction();
  const at = ids.indexOf(id);
  const [previous, next] = [ids[at - 1], ids[at + 1]];
  const open = (segment) => segment !== undefined && go({ segment, time: "" }, { replace: true });
  const usable = entry.writable && !action.busy;

  const judge = (verdict) =>
    usable &&
    action.run(async () => {
      const address = location.hash;
      await label(entry, id, VERDICT, verdict);
      if (location.hash === address) open(next);
      return `Marked ${id} as ${verdict}.`;
    });
  const set = ({ property }) =>
    action.run(async () => {
      const [, name, value] = property.match(/^([^=]*)=(.*)$/).map((part) => part.trim());
      await label(entry, id, name, value || null);
      return `${value ? "Set" : "Removed"} ${name} ${value ? "on" : "from"} ${id}.`;
    });

  const keys = {
    j: () => open(next),
    k: () => open(previous),
    a: () => judge("accepted"),
    r: () => judge("rejected"),
  };

  const controls = html`
    <form class="toolbar small" onSubmit=${submit(set)}>
      ${button("Back (K)", previous !== undefined, keys.k)}
      ${button("Skip (J)", next !== undefined, keys.j)}
      ${
        entry.writable &&
        html`
          ${button("Accept (A)", usable, keys.a)}
          ${button("Reject (R)", usable, keys.r)}
          <${Input} name="property" aria-label="Property" placeholder="review:grade=good" required pattern="[^=]+=.*" title="name=value" />
          <button disabled=${!usable}>Set</button>`
      }
      <span class="quiet" role="status">${action.result}</span>
    </form>
    ${problem(action.error)}`;
  return { controls, keys };
}
