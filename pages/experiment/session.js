// One subject's trials, kept in the browser's storage so that a closed tab loses none.
"use strict";

// crypto.randomUUID is missing from pages that are served without TLS.
function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

class Superseded extends Error {}

// Where the browser forbids storage, the trials last as long as the tab.
function findStorage() {
  try {
    return localStorage ?? null;
  } catch {
    return null;
  }
}

class Session {
  static PREFIX = "patchyard-session/";
  // Pages of release 1.0 keep bare rows here, and may still be in use in the same browser.
  static RELEASED = "patchyard-experiment/";
  static TAB = randomId();
  static storage = findStorage();
  static warning = !Session.storage && "This browser lets the page keep nothing, so do not reload or close it before the end.";
  static COLUMNS = [
    "subject", "stimulus", "response", "rt", "confidence",
    "trial", "key", "longest_frame", "time", "jspsych",
    "device", "exposure", "mask", "showings", "rated_late", "page", "link", "session_uuid",
  ];
  static LEARNING = ["phase", "truth", "feedback"];

  // `name` is the page's id, the subject and, from a second sitting on, its number.
  constructor(name) {
    this.name = name;
    this.key = Session.PREFIX + name;
    [this.page, this.subject] = name.split("/");
    this.load();
  }

  // Sessions of earlier exports are listed too: exporting again must not hide anyone's trials.
  static all() {
    const keys = Object.keys(Session.storage ?? {}).filter((key) => key.startsWith(Session.PREFIX) || key.startsWith(Session.RELEASED));
    const names = new Set(keys.map((key) => key.slice(key.indexOf("/") + 1)));
    return [...names].sort().map((name) => new Session(name)).filter((session) => session.begun);
  }

  // A session in a place where none has begun.
  static fresh(page, subject) {
    for (let sitting = 1; ; sitting++) {
      const session = new Session(`${page}/${subject}${sitting > 1 ? `/${sitting}` : ""}`);
      if (!session.begun) return session;
    }
  }

  load() {
    const stored = (key) => JSON.parse(Session.storage?.getItem(key) ?? null);
    this.state = stored(this.key) ?? { rows: stored(Session.RELEASED + this.name) ?? [], showings: {} };
  }

  get rows() {
    return this.state.rows;
  }

  get begun() {
    return this.rows.length > 0 || Object.keys(this.state.showings).length > 0;
  }

  // From now on only this tab may write the session. Judgments have `columns` of their own.
  claim({ run, component }, columns) {
    this.load();
    Object.assign(this.state, { tab: Session.TAB, run, component, columns, id: this.state.id ?? randomId() });
    try {
      Session.storage?.setItem(this.key, JSON.stringify(this.state));
    } catch {
      throw new Error("this browser's storage is full. Download and delete some of the trials kept in it");
    }
  }

  save() {
    if (!Session.storage) return;
    if (JSON.parse(Session.storage.getItem(this.key))?.tab !== Session.TAB) throw new Superseded();
    this.state.time = new Date().toISOString();
    try {
      Session.storage.setItem(this.key, JSON.stringify(this.state));
    } catch (error) {
      // A storage that fills up must not end the session, which is saved whole at its end.
      if (error.name !== "QuotaExceededError") throw error;
    }
  }

  // Called before a picture appears, so that one seen before a reload is known to have been.
  showing(stimulus) {
    this.state.showings[stimulus] = (this.state.showings[stimulus] ?? 0) + 1;
    this.save();
  }

  record(index, fields) {
    const row = { ...this.rows[index], ...fields, subject: this.subject, trial: index + 1 };
    this.rows[index] = { ...row, showings: this.state.showings[row.stimulus] };
    this.save();
  }

  forget() {
    Session.storage.removeItem(this.key);
    Session.storage.removeItem(Session.RELEASED + this.name);
  }

  get columns() {
    return this.state.columns ?? [...Session.COLUMNS, ...(this.rows[0]?.phase ? Session.LEARNING : [])];
  }

  // A trial with every column, as it leaves the browser.
  whole(index) {
    const row = { ...this.rows[index], session_uuid: this.state.id };
    return Object.fromEntries(this.columns.map((column) => [column, row[column] ?? null]));
  }

  csv() {
    const cell = (value) => {
      // The apostrophe stops a spreadsheet from running a label as a formula.
      const formula = typeof value === "string" && /^[=+\-@\t\r]/.test(value) && isNaN(value);
      const text = (formula ? "'" : "") + (value ?? "");
      return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
    };
    const lines = this.rows.map((_, index) => Object.values(this.whole(index)).map(cell));
    return [this.columns, ...lines].map((line) => line.join(",") + "\n").join("");
  }

  download() {
    const href = URL.createObjectURL(new Blob([this.csv()], { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: `${this.subject}.csv` }).click();
  }
}
