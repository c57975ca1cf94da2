// Loads what a component shows, and keeps it fresh.

import { UNAVAILABLE } from "./api.js";
import { useEffect, useRef, useState } from "./preact/standalone.module.js";

const RETRY_MS = 2000;

/**
 * Runs `load(signal)`, and again when `question` changes. The result has `data` or `error`. While
 * `loading`, `data` is still the answer to the question before. A late reply to that one is dropped.
 *
 * It loads again quietly when `version` changes, every `everyMs`, and while the server is away. A
 * load under way then ends first, so a dataset that changes all the time is still drawn.
 */
export function useLoad(load, question, { version, everyMs } = {}) {
  const key = JSON.stringify(question);
  const [result, setResult] = useState({});
  const latest = useRef({}).current;
  Object.assign(latest, { load, version, everyMs });
  useEffect(() => {
    const control = new AbortController();
    let timer;
    let loadedVersion;
    let running = false;
    const later = (ms) => {
      timer = setTimeout(() => (document.hidden ? later(ms) : run()), ms);
    };
    async function run() {
      clearTimeout(timer);
      running = true;
      loadedVersion = latest.version;
      const next = await latest.load(control.signal).then(
        (data) => ({ data }),
        (error) => ({ error }),
      );
      running = false;
      if (control.signal.aborted) return;
      const away = next.error?.code === UNAVAILABLE;
      // An outage leaves on screen what was there.
      setResult((old) => ({ data: away && old.key === key ? old.data : undefined, ...next, key }));
      if (away || latest.everyMs) later(away ? RETRY_MS : latest.everyMs);
      latest.catchUp();
    }
    latest.catchUp = () => {
      if (!running && loadedVersion !== latest.version) run();
    };
    run();
    return () => {
      control.abort();
      clearTimeout(timer);
    };
  }, [key]);
  useEffect(() => latest.catchUp(), [version]);
  return result.key === key ? result : { data: result.data, loading: true };
}

/** Runs a change that the user asked for. `run(work)` never rejects: its failure is in `error`. */
export function useAction() {
  const [state, setState] = useState({});
  async function run(work) {
    setState({ busy: true });
    setState(
      await work().then(
        (result) => ({ result }),
        (error) => ({ error }),
      ),
    );
  }
  return { ...state, run };
}
