// Where the trials go: to JATOS if it serves the page, and otherwise to a file.
"use strict";

class FileHost {
  subject = new URLSearchParams(location.search).get("subject") ?? "";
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
  subject = String(jatos.urlQueryParameters?.subject || `worker-${jatos.workerId}`);
  run = `${jatos.studyResultId}`;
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
    show("sending", ...paragraphs("Sending your answers…"));
    await Promise.all(this.sending);
    try {
      await jatos.submitResultData(session.rows.map((_, index) => JatosHost.line(session, index)).join(""));
    } catch {
      const advice = "Your answers could not be sent. Try again, or save them and send the file to the experimenter.";
      const retry = button("retry", "Try again", () => this.finish(session));
      return show("unsent", ...paragraphs(advice), retry, button("save", "Save the answers", () => session.download()));
    }
    show("finished", ...paragraphs("Your answers have been sent. Thank you."));
    jatos.startNextComponent(); // after the last component, this ends the study
  }
}

// JATOS alone serves jatos.js.
async function findHost() {
  if (typeof jatos === "undefined") return new FileHost();
  show("loading", "Connecting…");
  await new Promise((resolve) => jatos.onLoad(resolve));
  return new JatosHost();
}
