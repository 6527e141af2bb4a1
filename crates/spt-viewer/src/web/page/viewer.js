// A session that runs somewhere else, shown in an element. It reconnects when its line is lost.

import { listen } from "./input.js";
import { Display, parse } from "./screen.js";

/**
 * @typedef {{send: (text: string) => void, close: () => void}} Line
 * @typedef {object} Listener
 * @property {() => void} onOpen
 * @property {(message: Uint8Array<ArrayBuffer>) => void} onMessage
 * @property {() => void} onClose
 * @typedef {(listener: Listener) => Line} Connect
 */

const RETRY_MS = 1000;
/** A line that leaves an input unanswered for so long is taken to be lost. */
const SILENCE_MS = 10000;

export class Viewer {
  #root = document.createElement("div");
  #banner = document.createElement("button");
  #display = new Display(this.#root);
  #resizing = new ResizeObserver(() => this.#sendScreen());
  #connect;
  #setTitle;
  /** @type {Line | null} */
  #line = null;
  #isOpen = false;
  /** The inputs that have been sent on this line. */
  #sent = 0;
  /** @type {Uint8Array<ArrayBuffer>[]} */
  #downloaded = [];
  /** For the next try, or for an answer. */
  #timer = 0;

  /**
   * @param {HTMLElement} parent
   * @param {Connect} connect
   * @param {(title: string) => void} setTitle
   */
  constructor(parent, connect, setTitle) {
    this.#connect = connect;
    this.#setTitle = setTitle;
    this.#root.role = "application";
    this.#root.ariaLabel = "Volume viewer";
    this.#root.tabIndex = 0;
    this.#root.style.cssText = `position: relative; width: 100%; height: 100%; overflow: hidden; outline: none;
      background: black; touch-action: none; user-select: none`;
    this.#banner.style.cssText = `position: absolute; inset: 0; z-index: 3; width: 100%; border: none;
      background: #000b; color: white; font: 16px sans-serif`;
    this.#banner.onclick = () => this.#open();
    this.#banner.onpointerdown = (event) => event.stopPropagation();
    this.#root.append(this.#banner);
    parent.append(this.#root);
    listen(this.#root, (input) => this.#send(input));
    this.#resizing.observe(this.#root);
    this.#say("Connecting…");
    this.#open();
  }

  focus() {
    this.#root.focus();
  }

  close() {
    this.#resizing.disconnect();
    this.#hangUp();
  }

  /** @param {string} text */
  #say(text) {
    this.#banner.textContent = text;
    this.#banner.hidden = false;
    this.#root.ariaBusy = "true";
  }

  #hangUp() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    this.#isOpen = false;
    this.#line?.close();
    this.#line = null;
  }

  #retry() {
    this.#hangUp();
    this.#say("The connection is lost. Trying again…");
    this.#timer = setTimeout(() => this.#open(), RETRY_MS);
  }

  #open() {
    this.#hangUp();
    // Images are decoded side by side, but shown in order.
    let shown = Promise.resolve();
    /** @param {() => void} action */
    const ifCurrent = (action) => {
      if (this.#line === line) action();
    };
    const line = this.#connect({
      onOpen: () => ifCurrent(() => this.#start()),
      onMessage: (bytes) => {
        const parsing = parse(bytes);
        shown = shown
          .then(() => parsing)
          .then((message) => ifCurrent(() => this.#show(message)))
          .catch(() => ifCurrent(() => this.#retry()));
      },
      onClose: () => shown.then(() => ifCurrent(() => this.#retry())),
    });
    this.#line = line;
  }

  #start() {
    this.#isOpen = true;
    this.#sent = 0;
    this.#downloaded = [];
    this.#display.forgetControls();
    this.#sendScreen();
  }

  #sendScreen() {
    const { clientWidth, clientHeight } = this.#root;
    const size = [clientWidth, clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (clientWidth > 0) this.#send({ type: "screen", size, scale: devicePixelRatio });
  }

  /** @param {object} input */
  #send(input) {
    if (!this.#isOpen) return;
    this.#line?.send(JSON.stringify(input));
    this.#sent += 1;
    this.#root.ariaBusy = "true";
    this.#timer ||= setTimeout(() => this.#retry(), SILENCE_MS);
  }

  /** @param {import("./screen.js").Message} message */
  #show(message) {
    const { summary, copy, download, farewell } = message.update;
    if (farewell !== null) {
      this.#hangUp();
      this.#say(`${farewell} Click to connect again.`);
      return;
    }
    clearTimeout(this.#timer);
    this.#timer = 0;
    this.#banner.hidden = true;
    this.#display.show(message);
    this.#line?.send(JSON.stringify({ type: "shown" }));
    if (summary) {
      this.#setTitle(summary.title);
      this.#root.style.cursor = summary.cursor;
      this.#root.ariaBusy = String(!summary.isSettled || summary.handled < this.#sent);
    }
    if (copy !== null) copyText(copy);
    if (download) this.#downloaded.push(message.rest);
    if (download?.isLast) saveFile(download.name, this.#downloaded.splice(0));
  }
}

/** @param {string} text */
async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Only pages on HTTPS or on loopback have a clipboard.
    prompt("Copy this:", text);
  }
}

/**
 * @param {string} name
 * @param {Uint8Array<ArrayBuffer>[]} parts
 */
function saveFile(name, parts) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(parts));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}
