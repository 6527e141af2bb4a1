// The viewer in a notebook's cell, over the kernel's messages.

import { Viewer } from "./viewer.js";

/**
 * @typedef {(content: {view: string}, buffers: DataView<ArrayBuffer>[]) => void} Handler
 * @typedef {object} Model The part of anywidget's model that is used here.
 * @property {(name: string) => number} get
 * @property {(content: object) => void} send
 * @property {(event: string, handler: Handler) => void} on
 * @property {(event: string, handler: Handler) => void} off
 */

/** @param {{model: Model, el: HTMLElement}} context */
function render({ model, el }) {
  /** @type {import("./viewer.js").Connect} */
  function connect(listener) {
    // Every view of a widget gets all its messages.
    const view = crypto.getRandomValues(new Uint32Array(2)).join("-");
    /** @type {Handler} */
    function take(content, [bytes]) {
      if (content.view === view) {
        listener.onMessage(new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength));
      }
    }
    model.on("msg:custom", take);
    model.send({ connect: view });
    queueMicrotask(listener.onOpen);
    return {
      send: (input) => model.send({ view, input }),
      close: () => {
        model.off("msg:custom", take);
        model.send({ disconnect: view });
      },
    };
  }

  el.style.height = `${model.get("height")}px`;
  el.style.width = "100%";
  // JupyterLab then leaves the keys to the viewer.
  el.dataset.lmSuppressShortcuts = "true";
  const viewer = new Viewer(el, connect, () => {});
  return () => viewer.close();
}

export default { render };
