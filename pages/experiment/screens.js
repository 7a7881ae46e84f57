// The jsPsych plugins of the experiment.
"use strict";

// Contrast, from 0 to 1, at `t` seconds from onset: a raised cosine around a plateau.
function envelope(t, { rise, plateau, fall }) {
  const left = rise + plateau + fall - t;
  if (t < 0 || left <= 0) return 0;
  return (1 - Math.cos(Math.PI * Math.min(1, rise ? t / rise : 1, left / fall))) / 2;
}

const seconds = (milliseconds) => Math.round(milliseconds) / 1000;

// The screen's frames, which time all of a trial. Times are in milliseconds.
class Frames {
  static recent = [];
  longest = 0;

  async next() {
    const before = this.now;
    this.now = await new Promise(requestAnimationFrame);
    if (before === undefined) return;
    this.longest = Math.max(this.longest, this.now - before);
    Frames.recent = [...Frames.recent.slice(-14), this.now - before];
  }

  // Wait for the frame nearest to `duration` seconds from now, and one at least. Gives the seconds
  // that it took. `each` runs before every frame, and ends the wait by returning true.
  async hold(duration, each = () => {}) {
    const start = this.now;
    while (each((this.now - start) / 1000) !== true) {
      await this.next();
      const usual = [...Frames.recent].sort((a, b) => a - b)[(Frames.recent.length - 1) >> 1];
      if (this.now - start + usual / 2 >= 1000 * duration) break;
    }
    return seconds(this.now - start);
  }
}

// Paragraphs of text, until one of `options` is chosen.
class Prompt {
  static info = { name: "prompt", version: "1", parameters: {}, data: {} };

  async trial(display, { id, lines, options }) {
    await doubleTapOver();
    const choice = new Options(options);
    display.replaceChildren(element("section", { id }, ...paragraphs(...lines), choice.row));
    return { key: (await choice.chosen()).key };
  }
}

// The true class, under the picture unless that was meant to be brief.
class Feedback {
  static info = { name: "feedback", version: "1", parameters: {}, data: {} };

  async trial(display, { pictures, truth, response, onShown }) {
    const stage = element("div", { id: "stage" });
    if (settings.training.again) {
      stage.append(element("img", { id: "again", alt: "", src: pictures()[0].src, width: settings.width }));
    }
    const verdict = !response() ? "" : response() === truth ? "Right. " : "Wrong. ";
    const text = element("p", { id: "feedback" }, `${verdict}That was ${truth}.`);
    display.replaceChildren(element("div", { id: "trial" }, stage, text));
    const frames = new Frames();
    await frames.next();
    onShown();
    await frames.hold(settings.training.feedback);
    return {};
  }
}

// A fixation cross, a stimulus under the envelope, and perhaps a mask. An answer cuts neither short.
// `keeper` hears of the showing before it, and of the answer at once, so a reload loses neither.
class Presentation {
  static info = { name: "presentation", version: "1", parameters: {}, data: {} };

  async trial(display, { pictures, keeper }) {
    const { timing, keys } = settings;
    const [image, mask] = pictures();
    const log = keeper();
    const choice = new Options(keys, { hints: true });
    choice.row.classList.toggle("optional", keys.length === 2);
    const stage = element("div", { id: "stage" }, element("div", { id: "fixation" }, "+"));
    display.replaceChildren(element("div", { id: "trial" }, stage, choice.row));
    choice.fit();
    await Promise.all([image.decode(), mask?.decode()]);
    const frames = new Frames();
    await frames.next();
    await frames.hold(timing.fixation);
    await doubleTapOver();
    log.showing();
    await frames.next();

    const onset = frames.now;
    frames.longest = 0;
    let response;
    const answer = ({ key, device, at }) => {
      response = new Map(keys).get(key);
      log.record({ response, rt: seconds(at - onset), key: device === "keyboard" ? key : null, device });
    };
    // A failure to record it comes up again at the end of the trial.
    choice.chosen().then(answer).catch(() => {});
    // On a background of the mean grey, opacity scales contrast and leaves the mean as it is.
    stage.replaceChildren(image);
    const fade = (t) => void (image.style.opacity = envelope(t, timing));
    const given = { exposure: await frames.hold(timing.rise + timing.plateau + timing.fall, fade) };
    if (mask) {
      stage.replaceChildren(mask);
      given.mask = await frames.hold(timing.mask);
    }
    stage.replaceChildren();
    given.longest_frame = seconds(frames.longest);
    await frames.hold(timing.grace, () => response !== undefined);
    choice.close();
    log.record(given);
    return { answered: response !== undefined, response };
  }
}
