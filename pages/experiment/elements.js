// What every screen is made of. Text only ever enters the page as text nodes.
"use strict";

const settings = JSON.parse(document.getElementById("settings").textContent);
const touch = matchMedia("(pointer: coarse)").matches;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function paragraphs(...lines) {
  return lines.filter(Boolean).map((line) => element("p", {}, line));
}

function button(id, label, onclick) {
  return element("button", { id, onclick }, label);
}

function show(id, ...children) {
  document.body.className = "jspsych-display-element";
  document.body.replaceChildren(element("section", { id, className: "jspsych-content" }, ...children));
}

function counted(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

// What to call a key. An answer that has only a button has no name.
function keyName(key) {
  return key.startsWith("button") ? "" : key.replace(/arrow(.+)/, "$1 arrow").toUpperCase();
}

// Which of `keys` a press means. A letter is the one on the key, unless the layout has no Latin
// letters, and then it goes by place. So does a digit: AZERTY's row and a number pad without
// Num Lock type other things.
function meant(event, keys) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return undefined;
  const foreign = /^(?![a-zA-Z])[\p{L}\p{M}]/u.test(event.key) || event.key === "Process";
  const place = event.code.match(foreign ? /^(?:Key|Digit|Numpad)(.)$/ : /^(?:Digit|Numpad)(.)$/);
  return [event.key, place?.[1]].map((key) => key?.toLowerCase()).find((key) => keys.includes(key));
}

function numbered(steps) {
  return Array.from({ length: steps }, (_, step) => [`${step + 1}`, `${step + 1}`]);
}

// A screen waits for this before it takes an answer, lest a double tap answer two screens.
async function doubleTapOver() {
  while (performance.now() - Options.lastTap < 500) await new Promise(requestAnimationFrame);
}

// A row of buttons for [key, label] pairs, each of which its key also presses.
class Options {
  static lastTap = -Infinity;

  constructor(options, { hints = false } = {}) {
    const make = ([key, label]) => {
      const hint = hints && keyName(key) && keyName(key) !== label ? [element("small", {}, keyName(key))] : [];
      return [key, element("button", { value: key }, label, ...hint)];
    };
    this.buttons = new Map(options.map(make));
    this.row = element("div", { className: "options" }, ...this.buttons.values());
    this.listening = new AbortController();
  }

  // Shrink the buttons until all are in view, or as small as a finger allows.
  fit() {
    for (let step = 1; step <= 10 && this.row.scrollHeight > this.row.clientHeight; step++) {
      this.row.style.setProperty("--tight", step / 10);
    }
  }

  // Resolves with the first option chosen from now on, how, and when.
  chosen() {
    const signal = this.listening.signal;
    return new Promise((resolve) => {
      const choose = (key, device) => {
        if (device !== "keyboard") Options.lastTap = performance.now();
        resolve({ key, device, at: performance.now() });
        this.buttons.get(key).className = "chosen";
        this.close();
      };
      const pressed = (event) => {
        const key = meant(event, [...this.buttons.keys()]);
        if (key === undefined) return;
        event.preventDefault();
        choose(key, "keyboard");
      };
      addEventListener("keydown", pressed, { signal });
      for (const [key, node] of this.buttons) {
        node.addEventListener("click", (event) => choose(key, event.pointerType || "button"), { signal });
      }
    });
  }

  close() {
    this.listening.abort();
  }
}
