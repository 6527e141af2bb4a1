// What the user does, as the messages that `remote/input.rs` reads.

/** @typedef {(input: object) => void} Send */

/** The shortcuts with Ctrl that are the viewer's. The browser keeps the rest. */
const OWN_SHORTCUTS = ["a", "s", "y", "z"];
/** Pixels in each of a wheel event's units: a pixel, a line and a page. */
const WHEEL_UNITS = [1, 33, 800];
/** The session takes no longer message than 1 MiB, and JSON may double a text. */
const LONGEST_TEXT = 500000;

/**
 * @param {HTMLElement} root
 * @param {Send} send
 */
export function listen(root, send) {
  let held = "";
  /** @param {MouseEvent | KeyboardEvent} event */
  function sendModifiers({ altKey: alt, ctrlKey: ctrl, shiftKey: shift, metaKey: meta }) {
    const now = [alt, ctrl, shift, meta].join();
    if (now !== held) send({ type: "modifiers", alt, ctrl, shift, meta });
    held = now;
  }
  for (const type of /** @type {const} */ (["pointerdown", "pointermove", "wheel", "keydown", "keyup"])) {
    root.addEventListener(type, sendModifiers, { passive: true });
  }
  listenToPointer(root, send);
  listenToKeys(root, send);
  listenToTransfers(root, send);
}

/**
 * @param {HTMLElement} root
 * @param {Send} send
 */
function listenToPointer(root, send) {
  /** @param {MouseEvent} event */
  function placeOf(event) {
    const { left, top } = root.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }
  root.onpointermove = (event) => send({ type: "move", ...placeOf(event) });
  root.onpointerdown = (event) => {
    root.setPointerCapture(event.pointerId);
    root.focus({ preventScroll: true });
    send({ type: "move", ...placeOf(event) });
    send({ type: "button", ...placeOf(event), button: event.button, isDown: true });
  };
  root.onpointerup = (event) =>
    send({ type: "button", ...placeOf(event), button: event.button, isDown: false });
  root.onpointerleave = () => send({ type: "leave" });
  root.onmousedown = keepFromPage;
  root.oncontextmenu = keepFromPage;
  root.onwheel = (event) => {
    // In a notebook, the wheel scrolls past the viewer until that has been clicked.
    if (!root.matches(":focus")) return;
    keepFromPage(event);
    const unit = WHEEL_UNITS[event.deltaMode];
    send({ type: "wheel", x: event.deltaX * unit, y: event.deltaY * unit });
  };
}

/**
 * @param {HTMLElement} root
 * @param {Send} send
 */
function listenToKeys(root, send) {
  root.onkeydown = (event) => {
    const isShortcut = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
    const isCharacter = [...event.key].length === 1;
    const isBrowsers = isShortcut && isCharacter && !OWN_SHORTCUTS.includes(event.key.toLowerCase());
    if (isBrowsers || /^F([2-9]|1\d)$/.test(event.key)) return;
    keepFromPage(event);
    send({ type: "key", name: event.key, isDown: true });
    if (isCharacter && !isShortcut) send({ type: "text", text: event.key });
  };
  root.onkeyup = (event) => send({ type: "key", name: event.key, isDown: false });
  root.onfocus = () => send({ type: "focus", hasFocus: true });
  root.onblur = () => send({ type: "focus", hasFocus: false });
}

/**
 * @param {HTMLElement} root
 * @param {Send} send
 */
function listenToTransfers(root, send) {
  root.oncopy = () => send({ type: "copy" });
  root.oncut = () => send({ type: "cut" });
  root.onpaste = (event) => {
    keepFromPage(event);
    send({ type: "paste", text: event.clipboardData?.getData("text").slice(0, LONGEST_TEXT) ?? "" });
  };
  root.ondragover = keepFromPage;
  root.ondrop = async (event) => {
    keepFromPage(event);
    const file = event.dataTransfer?.files[0];
    if (file)
      send({
        type: "scene",
        text: file.size < LONGEST_TEXT && file.name.endsWith(".json") ? await file.text() : "",
      });
  };
}

/** @param {Event} event */
function keepFromPage(event) {
  event.preventDefault();
  event.stopPropagation();
}
