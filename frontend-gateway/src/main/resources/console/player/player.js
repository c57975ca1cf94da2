// Runs the stock Rerun viewer in a frame of the console, and shows the link in the frame's `data-url`.
// Nothing is taken from this page's address, so no other page can say what it opens.

import { token } from "../api.js";

const PANIC_CHECK_MS = 1000;
const status = document.querySelector("p");
const canvas = document.querySelector("canvas");

async function start() {
  if (!frameElement) throw new Error("Open a segment in the console, and choose Play.");
  const program = await fetch("../rerun/re_viewer_bg.wasm");
  if (!program.ok) throw new Error(await program.text());
  await loadBindings();
  const bindings = wasm_bindgen;
  await bindings({ module_or_path: program });

  const viewer = new bindings.WebHandle({
    url: [frameElement.dataset.url],
    fallbackToken: token.get() || undefined,
    hideWelcomeScreen: true,
    enableHistory: false,
    persist: false,
    analytics: "off",
    theme: "system",
    panelStateOverrides: { top: "Hidden", blueprint: "Hidden", selection: "Hidden", time: "Collapsed" },
  });
  await viewer.start(canvas);
  status.hidden = true;
  // The stock page has it under this name too.
  window._handle = viewer;

  new MutationObserver(() => {
    viewer.add_receiver(frameElement.dataset.url);
    // An idle viewer acts on a link only when it gets some input.
    document.dispatchEvent(new MouseEvent("mousemove"));
    canvas.dispatchEvent(new MouseEvent("mouseleave"));
  }).observe(frameElement, { attributeFilter: ["data-url"] });
  setInterval(() => {
    if (viewer.has_panicked()) fail(new Error(`The viewer has crashed: ${viewer.panic_message()}`));
  }, PANIC_CHECK_MS);
}

/** The bindings are a classic script, which declares the global `wasm_bindgen`. */
function loadBindings() {
  const address = "../rerun/re_viewer.js";
  const policy = window.trustedTypes?.createPolicy("viewer", { createScriptURL: () => address });
  return new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), {
      src: policy?.createScriptURL("") ?? address,
      onload: resolve,
      onerror: () => reject(new Error("The viewer's script cannot be loaded.")),
    });
    document.head.append(script);
  });
}

function fail(error) {
  canvas.remove();
  Object.assign(status, { hidden: false, role: "alert", textContent: error.message ?? String(error) });
}

start().catch(fail);
