// Who the subject is, and whether a session of theirs goes on.
"use strict";

const SUBJECT = "[\\p{L}\\p{N}][\\p{L}\\p{M}\\p{N} _.'’@+\\-]{0,99}";

function progress(session) {
  const time = new Date(session.state.time ?? session.rows.at(-1).time);
  const when = time.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return `${session.subject}: ${counted(session.rows.length, "trial")}, ${when}`;
}

function savedSessions() {
  const line = (session) => {
    const remove = () => {
      if (!confirm(`Delete the trials of ${session.subject} from this browser?`)) return;
      session.forget();
      row.remove();
    };
    const download = () => new Session(session.name).download();
    const row = element(
      "div", {}, progress(session),
      element("button", { onclick: download }, "Download"),
      element("button", { onclick: remove }, "Delete"),
    );
    return row;
  };
  const title = element("summary", {}, "Trials kept in this browser");
  return element("details", {}, title, ...Session.all().map(line));
}

function askName(value) {
  const input = element("input", {
    id: "subject", value, pattern: ` *${SUBJECT}`, required: true, autocomplete: "off",
    title: "At most 100 letters, digits, spaces and - _ . ' @ +, starting with a letter or a digit",
  });
  const form = element("form", {}, element("label", {}, "Subject", input), element("button", {}, "Start"));
  show("start", form, savedSessions());
  input.focus();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      resolve(input.value);
    };
  });
}

// Anna, anna and Ánna may be one person.
function sameName(one, other) {
  return one.localeCompare(other, "en", { sensitivity: "base" }) === 0;
}

// A page that was exported again can take over a session, unless it has other pictures altogether.
// Training and judgments follow a list of trials, which another page would draw otherwise.
function resumable(session) {
  const listed = settings.training || settings.judgments || session.rows[0]?.phase || session.state.columns;
  if (listed) return session.page === settings.id;
  const seen = [...session.rows.map((row) => row.stimulus), ...Object.keys(session.state.showings)];
  return session.page === settings.id || seen.some((name) => settings.stimuli.includes(name));
}

// Resolves with the session to run, or with null for somebody else.
function askToResume(earlier) {
  return new Promise((resolve) => {
    const offer = (session) => {
      const note = session.page === settings.id ? "" : " The experiment has changed since.";
      const resume = element("button", { className: "resume", onclick: () => resolve(session) }, "Resume");
      if (!resumable(session)) return element("p", {}, `${progress(session)}, in another experiment.`);
      return element("p", {}, `${progress(session)}.${note}`, resume);
    };
    const { subject } = earlier[0];
    show(
      "resume", ...paragraphs("This name has been used in this browser. Is this you?"), ...earlier.map(offer),
      button("other", "No: choose another name", () => resolve(null)),
      button("again", `I am ${subject}: start a new session`, () => resolve(Session.fresh(settings.id, subject))),
      ...paragraphs("Earlier trials are kept, whichever you choose."),
    );
  });
}

async function chooseSession(host) {
  // The components of one JATOS run are one person's, and each has a session of its own.
  const run = Session.all().filter((each) => host.run && each.state.run === host.run);
  const reloaded = run.find((each) => each.state.component === host.component && resumable(each));
  if (reloaded) return reloaded;
  if (run.length) return Session.fresh(settings.id, run[0].subject);
  for (let given = host.subject; ; given = "") {
    const valid = new RegExp(`^${SUBJECT}$`, "u").test(given);
    const name = (valid ? given : await askName(given)).trim().normalize();
    const earlier = Session.all().filter((session) => sameName(session.subject, name));
    const session = earlier.length ? await askToResume(earlier) : Session.fresh(settings.id, name);
    if (session) return session;
  }
}
