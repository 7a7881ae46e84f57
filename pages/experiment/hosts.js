// Where the trials go: to JATOS if it serves the page, and otherwise to a file.
"use strict";

// What a link may call the subject: our own name, then Prolific's, Pavlovia's and Mechanical Turk's.
const SUBJECT_PARAMETERS = ["subject", "PROLIFIC_PID", "participant", "workerId"];

function subjectIn(link) {
  const name = SUBJECT_PARAMETERS.map((key) => link.get(key)).find(Boolean) ?? "";
  // In a link + means a space, which an e-mail address cannot have.
  return name.includes("@") ? name.trim().replaceAll(" ", "+") : name;
}

class FileHost {
  link = new URLSearchParams(location.search);
  subject = subjectIn(this.link);
  ending = "At the end, your answers are saved as a file on this device.";

  keep() {}

  finish(session, { justNow }) {
    if (justNow) session.download();
    const saved = justNow && `Your answers have been saved as ${session.subject}.csv.`;
    const again = button("save", justNow ? "Save another copy" : "Save the answers", () => session.download());
    show("finished", ...paragraphs(`Subject ${session.subject} has finished. Thank you.`, saved), again);
  }
}

// A result is JSON Lines, a trial a line, so that results joined end to end are still one table.
class JatosHost {
  link = new URLSearchParams(jatos.urlQueryParameters);
  subject = subjectIn(this.link) || `worker-${jatos.workerId}`;
  run = `${jatos.studyResultId}`;
  component = `${jatos.componentId}`;
  ending = "Your answers are sent to the study's server.";
  sending = [];

  static line(session, index) {
    return JSON.stringify(session.whole(index)) + "\n";
  }

  // Each trial is sent as it ends, for the subject may never finish. `finish` makes up for a failure.
  keep(session, index) {
    const send = async () => jatos.appendResultData(JatosHost.line(session, index));
    this.sending.push(send().catch(() => {}));
  }

  async finish(session) {
    // jatos.js goes on trying a dead link for minutes.
    const save = button("save", "Save the answers", () => session.download());
    const slow = "If this takes long, save them and send the file to the experimenter.";
    show("sending", ...paragraphs("Sending your answers…", slow), save);
    await Promise.all(this.sending);
    try {
      await jatos.submitResultData(session.rows.map((_, index) => JatosHost.line(session, index)).join(""));
    } catch {
      const advice = "Your answers could not be sent. Try again, or save them and send the file to the experimenter.";
      const retry = button("retry", "Try again", () => this.finish(session));
      return show("unsent", ...paragraphs(advice), retry, save);
    }
    show("finished", ...paragraphs("Your answers have been sent. Thank you."));
    jatos.startNextComponent(); // after the last component, this ends the study
  }
}

// JATOS alone serves jatos.js.
async function findHost() {
  if (typeof jatos === "undefined") return new FileHost();
  return new Promise((resolve) => {
    const slow = "If this takes long, you can go on without the server, and send a file to the experimenter afterwards.";
    const offline = button("offline", "Go on without it", () => resolve(new FileHost()));
    show("connecting", ...paragraphs("Connecting…", slow), offline);
    jatos.onLoad(() => resolve(new JatosHost()));
  });
}
