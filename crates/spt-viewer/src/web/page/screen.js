// Shows the session's messages, which `remote/update.rs` writes.

import { Controls } from "./controls.js";

/**
 * @typedef {[number, number, number, number]} Box The left, top, width and height.
 * @typedef {{picture: number | null, layerSize: [number, number], place: Box, length: number}} Patch
 * @typedef {object} Summary
 * @property {string} title
 * @property {string} cursor
 * @property {Record<string, Box>} places
 * @property {number} handled
 * @property {boolean} isSettled
 * @typedef {object} Update
 * @property {Summary | null} summary
 * @property {Patch[]} patches
 * @property {Record<string, import("./controls.js").Control | null>} controls
 * @property {string | null} copy
 * @property {{name: string, isLast: boolean} | null} download
 * @property {string | null} farewell
 * @typedef {{update: Update, images: ImageBitmap[], rest: Uint8Array<ArrayBuffer>}} Message
 */

/**
 * @param {Uint8Array<ArrayBuffer>} bytes
 * @returns {Promise<Message>}
 */
export async function parse(bytes) {
  let offset = 4;
  /** @param {number} length */
  const take = (length) => {
    offset += length;
    return bytes.subarray(offset - length, offset);
  };
  const headerLength = new DataView(bytes.buffer, bytes.byteOffset).getUint32(0, true);
  /** @type {Update} */
  const update = JSON.parse(new TextDecoder().decode(take(headerLength)));
  const files = update.patches.map((patch) => new Blob([take(patch.length)]));
  const images = await Promise.all(files.map((file) => createImageBitmap(file)));
  return { update, images, rest: bytes.subarray(offset) };
}

/**
 * @param {HTMLElement} element
 * @param {Box} box In the screen's pixels.
 */
function placeLayer(element, box) {
  const [left, top, width, height] = box.map((pixels) => `${pixels / devicePixelRatio}px`);
  Object.assign(element.style, { position: "absolute", left, top, width, height });
}

/** A canvas for each picture, and one over them all for the controls. */
export class Display {
  #root;
  #controls;
  #overlay = document.createElement("canvas");
  /** @type {Map<string, HTMLCanvasElement>} */
  #pictures = new Map();

  /** @param {HTMLElement} root */
  constructor(root) {
    this.#root = root;
    this.#overlay.style.zIndex = "1";
    root.append(this.#overlay);
    this.#controls = new Controls(root);
  }

  forgetControls() {
    this.#controls.clear();
  }

  /** @param {Message} message */
  show({ update, images }) {
    for (const [index, patch] of update.patches.entries()) this.#draw(patch, images[index]);
    if (update.summary) this.#arrange(update.summary.places);
    this.#controls.update(update.controls);
  }

  /** @param {string} id */
  #picture(id) {
    let canvas = this.#pictures.get(id);
    if (!canvas) {
      canvas = document.createElement("canvas");
      canvas.className = "spt-picture";
      this.#pictures.set(id, canvas);
      this.#root.append(canvas);
    }
    return canvas;
  }

  /**
   * @param {Patch} patch
   * @param {ImageBitmap} image
   */
  #draw({ picture, layerSize: [width, height], place }, image) {
    const canvas = picture === null ? this.#overlay : this.#picture(String(picture));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d", { alpha: picture === null });
    if (picture === null) {
      placeLayer(canvas, [0, 0, width, height]);
      context?.clearRect(...place);
    }
    context?.drawImage(image, ...place);
    image.close();
  }

  /** @param {Record<string, Box>} places */
  #arrange(places) {
    for (const [id, canvas] of this.#pictures) {
      if (id in places) {
        placeLayer(canvas, places[id]);
      } else {
        canvas.remove();
        this.#pictures.delete(id);
      }
    }
  }
}
