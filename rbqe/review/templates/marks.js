// The reviewer's marks. A change shows at once, is saved in order, and is taken back if it cannot be saved.
import { post } from "./server.js";

export class Marks {
  #edition;
  #saved = Promise.resolve();
  #history;
  #lists;
  #notes;
  #aside;
  pending = 0;

  // `onDiverted` hears of a mark that was saved in another list than it was made in.
  constructor(table, onSaved, onFailure, onDiverted) {
    Object.assign(this, { onSaved, onFailure, onDiverted });
    this.#edition = table.edition;
    this.adopt(table);
    this.#history = JSON.parse(sessionStorage.getItem(this.#edition) ?? "[]");
  }

  // The mark that was made in this list.
  own(list, frame) {
    return this.#lists[list][frame] ?? null;
  }

  // Its reviewer and cause.
  note(list, frame) {
    return this.#notes[list][frame] ?? {};
  }

  // The queue also shows the audit's marks, and what was set aside. The audit shows only its own.
  shown(list, frame) {
    return this.own(list, frame) ?? this.own("audit", frame) ?? (list === "queue" && this.#aside.has(frame) ? "aside" : null);
  }

  settled() {
    return this.#saved;
  }

  // Takes the server's marks, which may have been made in another window.
  adopt(table) {
    if (this.pending || table.edition !== this.#edition) return;
    [this.#lists, this.#notes, this.#aside] = [table.marks, table.notes, new Set(table.set_aside)];
  }

  set(list, frames, mark, note, onScreen) {
    const changes = frames.map((frame) => ({ frame, mark, note, before: this.own(list, frame), earlierNote: this.note(list, frame) }));
    const step = { list, onScreen, changes };
    this.#remember([...this.#history, step]);
    this.#save(step, () => this.#remember(this.#history.filter((other) => other !== step)));
  }

  async putAside(frame, aside) {
    await post("aside", { edition: this.#edition, frame, aside });
    this.#aside[aside ? "add" : "delete"](frame);
  }

  // Takes back the last change, and returns it. If that fails, it is still the one to take back.
  undo() {
    const step = this.#history.at(-1);
    if (!step) return null;
    const place = this.#history.length - 1;
    this.#remember(this.#history.slice(0, -1));
    const changes = step.changes.map(({ frame, mark, note, before, earlierNote }) => ({ frame, mark: before, note: earlierNote, before: mark, earlierNote: note }));
    this.#save({ ...step, changes }, () => this.#remember(this.#history.toSpliced(place, 0, step)));
    return step;
  }

  #remember(history) {
    this.#history = history.slice(-200);
    sessionStorage.setItem(this.#edition, JSON.stringify(this.#history));
  }

  #save(step, mendHistory) {
    const { list, changes } = step;
    for (const { frame, mark, note } of changes) [this.#lists[list][frame], this.#notes[list][frame]] = [mark, note];
    this.pending += 1;
    const sent = changes.map(({ earlierNote, ...change }) => change);
    const send = () => post("marks", { edition: this.#edition, blind: list === "audit", changes: sent });
    const takeBack = () => {
      for (const { frame, before, earlierNote } of changes) [this.#lists[list][frame], this.#notes[list][frame]] = [before, earlierNote];
      mendHistory();
    };
    this.#saved = this.#saved.then(send).then(
      (notice) => {
        this.pending -= 1;
        if (!notice) return this.onSaved();
        takeBack();
        this.onDiverted(notice);
      },
      (error) => {
        this.pending -= 1;
        takeBack();
        this.onFailure(step, error);
      },
    );
  }
}
