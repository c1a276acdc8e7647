// The reviewer's marks. A change shows at once, is saved in order, and is taken back if it cannot be saved.
import { post } from "./server.js";

export class Marks {
  #edition;
  #saved = Promise.resolve();
  #history;
  #lists;
  pending = 0;

  constructor(table, onSaved, onFailure) {
    Object.assign(this, { onSaved, onFailure });
    this.#edition = table.edition;
    this.#lists = table.marks;
    this.#history = JSON.parse(sessionStorage.getItem(this.#edition) ?? "[]");
  }

  // The mark that was made in this list.
  own(list, frame) {
    return this.#lists[list][frame] ?? null;
  }

  // The queue also shows the audit's marks. The audit never shows the queue's.
  shown(list, frame) {
    return this.own(list, frame) ?? this.own("audit", frame);
  }

  settled() {
    return this.#saved;
  }

  // Takes the server's marks, which may have been made in another window.
  adopt(table) {
    if (!this.pending && table.edition === this.#edition) this.#lists = table.marks;
  }

  set(list, frames, mark, onScreen) {
    const step = { list, onScreen, changes: frames.map((frame) => ({ frame, mark, before: this.own(list, frame) })) };
    this.#remember([...this.#history, step]);
    this.#save(step, () => this.#remember(this.#history.filter((other) => other !== step)));
  }

  // Takes back the last change, and returns it.
  undo() {
    const step = this.#history.at(-1);
    if (!step) return null;
    this.#remember(this.#history.slice(0, -1));
    this.#save({ ...step, changes: step.changes.map(({ frame, mark, before }) => ({ frame, mark: before, before: mark })) });
    return step;
  }

  #remember(history) {
    this.#history = history.slice(-200);
    sessionStorage.setItem(this.#edition, JSON.stringify(this.#history));
  }

  #save(step, forget = () => {}) {
    const { list, changes } = step;
    for (const { frame, mark } of changes) this.#lists[list][frame] = mark;
    this.pending += 1;
    const send = () => post("marks", { edition: this.#edition, blind: list === "audit", changes });
    this.#saved = this.#saved.then(send).then(
      () => {
        this.pending -= 1;
        this.onSaved();
      },
      (error) => {
        this.pending -= 1;
        for (const { frame, before } of changes) this.#lists[list][frame] = before;
        forget();
        this.onFailure(step, error);
      },
    );
  }
}
