// An unseen element over each control that the session has drawn, for screen readers and scripts.

/**
 * @typedef {object} Control
 * @property {string} role
 * @property {string} name
 * @property {string} value
 * @property {boolean | null} isOn
 * @property {number[]} place The left, top, width and height, in CSS pixels.
 */

export class Controls {
  #layer = document.createElement("div");
  /** @type {Map<string, HTMLElement>} */
  #elements = new Map();

  /** @param {HTMLElement} root */
  constructor(root) {
    this.#layer.style.cssText =
      "position: absolute; inset: 0; opacity: 0; pointer-events: none; contain: strict";
    root.append(this.#layer);
  }

  clear() {
    this.#layer.replaceChildren();
    this.#elements.clear();
  }

  /** @param {Record<string, Control | null>} changes */
  update(changes) {
    for (const [id, control] of Object.entries(changes)) {
      const element = this.#elements.get(id) ?? this.#layer.appendChild(document.createElement("div"));
      if (control) {
        describe(element, control);
        this.#elements.set(id, element);
      } else {
        element.remove();
        this.#elements.delete(id);
      }
    }
  }
}

/**
 * @param {HTMLElement} element
 * @param {Control} control
 */
function describe(element, { role, name, value, isOn, place }) {
  const [left, top, width, height] = place.map((length) => `${length}px`);
  Object.assign(element.style, { position: "absolute", overflow: "hidden", left, top, width, height });
  element.role = role;
  element.ariaLabel = name || null;
  element.textContent = value;
  element[role === "checkbox" ? "ariaChecked" : "ariaPressed"] = isOn === null ? null : String(isOn);
}
