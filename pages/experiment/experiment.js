// The course of a session: subject, preloading, instructions, practice, trials, saving.
"use strict";

async function preload(names) {
  show("loading", "Loading the pictures…");
  const load = (name) =>
    new Promise((resolve, reject) => {
      const id = settings.masks.includes(name) ? "mask" : "stimulus";
      const image = element("img", { id, alt: "", width: settings.width, draggable: false });
      image.onload = () => resolve([name, image]);
      image.onerror = () => reject(name);
      image.src = `stimuli/${encodeURIComponent(name)}`;
    });
  try {
    return new Map(await Promise.all([...new Set(names)].map(load)));
  } catch (name) {
    // Trying again is no reload, which JATOS may forbid.
    const advice = "Check your connection and try again. If that fails too, tell the experimenter.";
    await new Promise((resolve) => {
      show("failed", ...paragraphs(`The picture ${name} did not load.`, advice), button("retry", "Try again", resolve));
    });
    return preload(names);
  }
}

// What will happen, from the settings, so that it stays true whatever `instructions` says.
function outline(pictures, practice, taught, host) {
  const { rise, plateau, fall, mask, grace } = settings.timing;
  const time = (length) => counted(Number(length.toFixed(3)), "second");
  const means = touch || !keyName(settings.keys[0][0]) ? "its button" : "its key, or its button if there is one";
  const sentences = (...parts) => parts.filter(Boolean).join(" ");
  return [
    sentences(
      `You will see ${counted(pictures, "picture")}${practice ? `, after ${practice} for practice` : ""}.`,
      `Look at the cross: a picture takes its place for ${time(rise + plateau + fall)}.`,
      mask && "A pattern of noise follows, which you can ignore.",
    ),
    sentences(
      `Choose ${settings.training ? "its category" : "what the picture shows"}, with ${means}.`,
      grace ? `You have until ${time(grace)} after the ${mask ? "noise" : "picture"} has gone.` : "Answer before it has gone.",
      settings.confidence && `Then rate how sure you are, from 1 (unsure) to ${settings.confidence} (sure).`,
      taught && `For the first ${counted(taught, "picture")}, you are then told the right answer.`,
      host.ending,
    ),
    Session.warning,
  ];
}

function notice(id, ...lines) {
  const keys = settings.keys.filter(([key]) => keyName(key)).map(([key, label]) => `${keyName(key)}: ${label}`);
  let reminder = keys.length > 4 ? keys.map((each) => each.replace(": ", ":\u00a0")).join(" · ") : keys.join("\n");
  if (settings.training && settings.keys.every(([key, label]) => keyName(key) === label)) {
    reminder = `The categories, and their keys: ${settings.keys.map(([, label]) => label).join(", ")}`;
  }
  if (touch) return { type: Prompt, id, lines, options: [[" ", "Go on"]] };
  return { type: Prompt, id, lines: [...lines, reminder], options: [[" ", "Go on (space bar)"]] };
}

function rating(record, ...lines) {
  return {
    type: Prompt,
    id: "confidence",
    lines: [...lines, "How sure are you?", `1 (unsure) to ${settings.confidence} (sure)`],
    options: numbered(settings.confidence),
    on_finish: ({ key }) => record({ confidence: Number(key) }),
  };
}

// One stimulus and what follows it. `log` is told of its showing, of each field, and of its end.
// `truth` is given if the subject is to be told it.
function trial(pictures, log, truth) {
  let answered = false, response;
  // jsPsych copies the objects in a trial's description, but not functions.
  const presentation = {
    type: Presentation,
    pictures: () => pictures,
    keeper: () => log,
    on_finish: (data) => ({ answered, response } = data),
  };
  const onShown = () => log.record({ feedback: 1 });
  const feedback = { type: Feedback, pictures: () => pictures, truth, response: () => response, onShown };
  const timeline = [
    presentation,
    { timeline: [rating(log.record)], conditional_function: () => answered && settings.confidence },
    ...(truth ? [feedback] : []),
    { timeline: [notice("missed", "Too slow.")], conditional_function: () => !answered },
  ];
  return { timeline, on_timeline_finish: log.end };
}

// One copy of each image. Subjects whose names end in consecutive numbers make a Latin square, and
// any first part of the list has the levels equally often.
function oneCopyEach({ shuffle, randomInt }, session) {
  const count = settings.copies[0][1].length;
  const number = session.subject.match(/(\d{1,9})\D*$/)?.[1] ?? randomInt(0, count - 1);
  const seen = new Set([...session.rows.map((row) => row.stimulus), ...Object.keys(session.state.showings)]);
  const turns = Array(count).fill(0);
  const drawn = shuffle(settings.copies).map(([start, names]) => {
    const level = (start + Number(number)) % count;
    return { name: names.find((name) => seen.has(name)) ?? names[level], turn: turns[level]++ };
  });
  const names = drawn.sort((one, other) => one.turn - other.turn).map(({ name }) => name);
  return [...shuffle(names.slice(0, settings.trials)), ...names.slice(settings.trials)];
}

// All trials of a subject who learns: rounds of some examples of each class, and then a test, of
// which a third is old examples where there are enough of both. Names go to classes at random.
function lesson({ shuffle }, order) {
  const { trials, examples, classes } = settings.training;
  const names = shuffle([...new Set(settings.keys.map(([, name]) => name))]);
  const truths = new Map(classes.flatMap((own, n) => own.map((stimulus) => [stimulus, names[n]])));
  const studied = names.flatMap((name) => {
    const own = order.filter((stimulus) => truths.get(stimulus) === name);
    return own.slice(0, examples ?? Math.ceil(Math.min(own.length / 2, trials / names.length)));
  });
  const rounds = Array.from({ length: Math.ceil(trials / studied.length) }, () => shuffle(studied));
  const training = rounds.flat().slice(0, trials);
  const old = new Set(training);
  const room = settings.trials - Math.min(old.size, Math.floor(settings.trials / 3));
  const novel = order.filter((stimulus) => !old.has(stimulus)).slice(0, room);
  const test = shuffle([...novel, ...shuffle([...old])].slice(0, settings.trials));
  const row = (phase) => (stimulus) => ({ stimulus, phase, truth: truths.get(stimulus) });
  return [...training.map(row("training")), ...test.map(row("test"))];
}

// The trials that this subject has yet to answer, and the stimuli for practice.
function draw({ randomization }, session) {
  randomization.setSeed(`${settings.seed}/${session.subject}`);
  const order = settings.copies ? oneCopyEach(randomization, session) : randomization.shuffle(settings.stimuli);
  if (settings.judgments) return [judgments(randomization, order).slice(session.rows.length), []];
  if (settings.training) return [lesson(randomization, order).slice(session.rows.length), []];
  const done = new Set(session.rows.map((row) => row.stimulus));
  const left = order.filter((name) => !done.has(name)).slice(0, Math.max(0, settings.trials - done.size));
  const unused = [...order.slice(settings.trials), ...settings.spare];
  const spare = unused.length ? unused : order.reverse();
  const trials = left.map((stimulus) => ({ stimulus }));
  return [trials, Array.from({ length: session.begun ? 0 : settings.practice }, (_, n) => spare[n % spare.length])];
}

function classTimeline(trials, practice, images, session, host, common) {
  const pictures = (name, n) => [images.get(name), images.get(settings.masks[n % settings.masks.length])];
  const timeline = [];

  const done = session.rows.length;
  const last = session.rows.at(-1);
  if (settings.confidence && last?.response != null && last.confidence == null) {
    const record = (fields) => {
      session.record(done - 1, { ...fields, rated_late: 1 });
      host.keep(session, done - 1);
    };
    timeline.push(rating(record, `Your last answer was: ${last.response}.`));
  }
  if (trials.length) {
    const taught = trials.filter(({ phase }) => phase === "training").length;
    timeline.push(notice("instructions", ...settings.instructions, ...outline(trials.length, practice.length, taught, host)));
    if (practice.length) {
      const unsaved = { showing() {}, record() {}, end() {} };
      timeline.push(notice("practice", `First, ${counted(practice.length, "picture")} for practice.`));
      timeline.push(...practice.map((name, n) => trial(pictures(name, n), unsaved)));
    }
    const start = done ? `Subject ${session.subject} goes on after trial ${done}.` : "Now the experiment starts.";
    timeline.push(notice("ready", start, `${counted(trials.length, "picture")} to go.`));
  }
  trials.forEach(({ stimulus, phase, truth }, n) => {
    const index = done + n;
    const facts = { ...common, stimulus };
    // Feedback counts once it is on the screen, which a reload can prevent.
    if (phase) Object.assign(facts, { phase, truth, feedback: 0 });
    if (index === settings.training?.trials) {
      timeline.push(notice("test", "From now on you are not told the right answer. Use what you have learned."));
    }
    const record = (fields) => {
      const time = session.rows[index]?.time ?? new Date().toISOString();
      session.record(index, { ...facts, time, ...fields });
    };
    const log = { showing: () => session.showing(stimulus), record, end: () => host.keep(session, index) };
    timeline.push(trial(pictures(stimulus, index), log, phase === "training" && truth));
  });
  return timeline;
}

async function main() {
  if (typeof initJsPsych === "undefined") {
    throw new Error('jsPsych did not load. Without internet, the experimenter sets "jspsych" in the study\'s [experiment]');
  }
  const host = await findHost();
  const session = await chooseSession(host);
  session.claim(host, settings.judgments && judgmentColumns());
  const jsPsych = initJsPsych();
  const [trials, practice] = draw(jsPsych, session);
  const stimuli = trials.flatMap(({ stimulus, names }) => names ?? [stimulus]);
  const images = await preload([...practice, ...stimuli, ...settings.masks]);
  const facts = { page: settings.id, jspsych: jsPsych.version(), link: `${host.link}` };
  const timeline = settings.judgments
    ? judgmentTimeline(trials, images, session, host, facts)
    : classTimeline(trials, practice, images, session, host, facts);
  if (timeline.length) {
    document.body.replaceChildren();
    await jsPsych.run(timeline);
  }
  await host.finish(session, { justNow: timeline.length > 0 });
}

function stopped(error) {
  if (error instanceof Superseded) {
    return show("superseded", "This session has been resumed or deleted in another tab. You can close this one.");
  }
  const lines = paragraphs(`The experiment has stopped: ${error.message}.`, "Try again. If that fails too, tell the experimenter.");
  show("failed", ...lines, button("retry", "Try again", () => location.reload()), savedSessions());
}

document.body.style.setProperty("--grey", `rgb(${settings.grey} ${settings.grey} ${settings.grey})`);
document.body.style.background = "var(--grey)";
document.body.style.color = settings.grey < 118 ? "white" : "black";
main().catch(stopped);
