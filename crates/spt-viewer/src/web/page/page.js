// The page of `spt view --web`: the viewer over a WebSocket.

import { Viewer } from "./viewer.js";

/** @type {import("./viewer.js").Connect} */
function connect(listener) {
  // The address is relative, so it works behind a proxy's prefix and through a forwarded port.
  const url = new URL("socket", location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const socket = new WebSocket(url);
  socket.binaryType = "arraybuffer";
  socket.onopen = listener.onOpen;
  socket.onmessage = (event) => listener.onMessage(new Uint8Array(event.data));
  socket.onclose = listener.onClose;
  return { send: (text) => socket.send(text), close: () => socket.close() };
}

Object.assign(document.body.style, { margin: "0", height: "100dvh", overflow: "hidden" });
const viewer = new Viewer(document.body, connect, (title) => {
  document.title = title;
});
viewer.focus();
