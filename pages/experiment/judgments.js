// Ratings of one picture or of a pair, and the odd one of three. They take as long as the subject likes.
"use strict";

// For each task, the columns that name its pictures, and the column of its answer.
const TASKS = {
  ratings: { shown: ["stimulus"], answer: "rating" },
  pairs: { shown: ["first", "second"], answer: "similarity" },
  triplets: { shown: ["first", "second", "third"], answer: "odd" },
};

function judgmentColumns() {
  const { task } = settings.judgments;
  const own = [...TASKS[task].shown, ...(task === "ratings" ? ["scale"] : []), TASKS[task].answer];
  return ["subject", ...own, "rt", "trial", "device", "time", "jspsych", "page", "link", "session_uuid"];
}

// Different sets of `size` pictures, dealt in rounds so that each picture comes about equally often.
function deal({ shuffle }, names, size) {
  let possible = 1;
  for (let taken = 0; taken < size; taken++) possible = (possible * (names.length - taken)) / (taken + 1);
  const wanted = Math.min(settings.trials, possible);
  const sets = new Map();
  while (sets.size < wanted) {
    const round = shuffle(names);
    while (round.length >= size && sets.size < wanted) {
      const set = round.splice(0, size);
      sets.set([...set].sort().join(), set);
    }
  }
  return [...sets.values()];
}

// All of a subject's trials. Each scale is a block, with the same pictures in a new order.
function judgments(randomization, order) {
  const { task, scales } = settings.judgments;
  const sets = deal(randomization, order, TASKS[task].shown.length);
  return randomization
    .shuffle(scales)
    .flatMap(([scale, question]) => randomization.shuffle(sets).map((names) => ({ names, scale, question })));
}

class Judgment {
  static info = { name: "judgment", version: "1", parameters: {}, data: {} };

  async trial(display, { pictures, question }) {
    const { task, steps, ends } = settings.judgments;
    const images = pictures();
    const options = task === "triplets" ? images.map((image, n) => [`${n + 1}`, image]) : numbered(steps);
    const choice = new Options(options, { hints: task === "triplets" });
    const stage = element("div", { id: "stage" }, element("div", { id: "fixation" }, "+"));
    const screen = element("div", { id: "trial", className: task }, stage);
    display.replaceChildren(screen);
    await Promise.all(images.map((image) => image.decode()));
    const frames = new Frames();
    await frames.next();
    await frames.hold(settings.timing.fixation);
    await doubleTapOver();
    await frames.next();

    screen.append(element("p", { id: "question" }, question));
    if (task === "triplets") {
      stage.replaceChildren(choice.row);
    } else {
      stage.replaceChildren(...images);
      screen.append(element("small", {}, `1 (${ends[0]}) to ${steps} (${ends[1]})`), choice.row);
    }
    const { key, device, at } = await choice.chosen();
    return { number: Number(key), device, rt: seconds(at - frames.now) };
  }
}

function judgmentTimeline(trials, images, session, host, facts) {
  const { task, scales } = settings.judgments;
  const done = session.rows.length;
  const timeline = trials.flatMap(({ names, scale, question }, n) => {
    const on_finish = ({ number, device, rt }) => {
      const shown = Object.fromEntries(TASKS[task].shown.map((column, place) => [column, names[place]]));
      const answer = { [TASKS[task].answer]: task === "triplets" ? names[number - 1] : number };
      session.record(done + n, { ...facts, ...shown, ...answer, scale, rt, device, time: new Date().toISOString() });
      host.keep(session, done + n);
    };
    const judgment = { type: Judgment, pictures: () => names.map((name) => images.get(name)), question, on_finish };
    const announced = scales.length > 1 && scale !== trials[n - 1]?.scale;
    return announced ? [notice("block", "For the next pictures, the question is:", question), judgment] : [judgment];
  });
  const outline = `You will give ${counted(trials.length, "answer")}. ${host.ending}`;
  return trials.length ? [notice("instructions", ...settings.instructions, outline, Session.warning), ...timeline] : [];
}
