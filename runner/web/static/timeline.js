// The timeline: turns, their steps, and the files of each step.

import { fork, undoRedoOrBack } from "./actions.js";
import { fill, h, prose } from "./dom.js";
import { Folds } from "./folds.js";
import { isWorking } from "./availability.js";
import {
  badge,
  button,
  empty,
  facts,
  fileName,
  lineCounts,
  reply,
  sign,
  totalCounts,
} from "./parts.js";
import { counted, duration, moment, oneLine, size, some } from "./wording.js";

const LONGEST_TITLE = 160;
const isUndone = (files) => files.length > 0 && files.every((file) => file.undone);
const hasUndone = (files) => files.some((file) => file.undone || file.partly_undone);
const isGone = (files) =>
  files.length > 0 && files.every((file) => file.undone || file.rolled_back);
const hasRolledBack = (files) => files.some((file) => file.rolled_back || file.partly_rolled_back);

/** What has become of these changes, if they do not stand. */
const fateBadges = (files) => [
  hasUndone(files) && badge(isUndone(files) ? "undone" : "partly undone"),
  hasRolledBack(files) && badge(isGone(files) ? "rolled back" : "partly rolled back"),
];

/** What a turn has used, as far as that is known. */
const cost = ({ cpu_seconds, peak_memory_bytes, tokens, price }) => [
  cpu_seconds >= 0.05 && `processor ${duration(cpu_seconds)}`,
  peak_memory_bytes && `peak memory ${size(peak_memory_bytes)}`,
  tokens && counted(tokens, "token"),
  price && `$${price.toFixed(price >= 0.1 ? 2 : 4)}`,
];

/** Turns with their steps, and the steps that belong to none, in order of time. */
function entries({ turns, steps }) {
  const byTurn = new Map(turns.map((turn) => [turn.turn, { turn, time: turn.started, steps: [] }]));
  const loose = [];
  for (const step of steps)
    byTurn.get(step.turn)?.steps.push(step) ?? loose.push({ step, time: step.time });
  return [...byTurn.values(), ...loose].sort((a, b) => a.time - b.time);
}

export class Timeline {
  element = h("div.timeline");
  #folds = new Folds();
  #task;

  update(task) {
    this.#task = task;
    const items = entries(task).map(({ turn, steps, step }) =>
      turn ? this.#turn(turn, steps) : h("li.entry.loose", h("div.card", this.#step(step))),
    );
    fill(
      this.element,
      items.length ? h("ol", items) : empty("No turns yet", "Each prompt or command appears here."),
    );
  }

  #shifts(name, target, files, style = "quiet") {
    const why = !files.length && "It changed no file that can be undone.";
    const one = (label, action, aim = target) => {
      const run = () => undoRedoOrBack(action, { task: this.#task.task, ...aim });
      return button(label, run, { why, style, name: `${label} ${name}`, focus: name });
    };
    const rollback = files.findLast((file) => file.rolled_back)?.rolled_back;
    return [
      !isGone(files) && one("Undo", "undo"),
      hasUndone(files) && one("Redo", "redo"),
      rollback && one("Bring back", "undo", { step: rollback, only: target.only }),
    ];
  }

  #turn(turn, steps) {
    const files = steps.flatMap((step) => step.files);
    const open = turn.seconds === null;
    const about = facts(
      `Turn ${turn.turn}`,
      turn.agent,
      moment(turn.started),
      !open && duration(turn.seconds),
      ...cost(turn),
      counted(steps.length, "step"),
      counted(new Set(files.map((file) => file.path)).size, "file"),
      totalCounts(files),
    );
    const header = h(
      "header",
      h("div", h("h3", oneLine(turn.title, LONGEST_TITLE)), about),
      open && (isWorking(this.#task) ? badge("working", "blue") : badge("interrupted")),
      turn.checkpoint && badge(`checkpoint ${turn.checkpoint}`, "green"),
      turn.undone_checkpoint && badge(`checkpoint ${turn.undone_checkpoint} was undone`),
      fateBadges(files),
      this.#shifts(`turn ${turn.turn}`, { turn: turn.turn }, files, null),
    );
    const prompt =
      turn.title.length > LONGEST_TITLE &&
      h("footer", h("p.dim", "Prompt"), reply(turn.title, `prompt ${turn.turn}`));
    const answer = turn.reply && h("footer", reply(turn.reply, `reply ${turn.turn}`));
    return h(
      isGone(files) ? "li.entry.gone" : "li.entry",
      h(
        "div.card",
        header,
        prompt,
        steps.map((step) => this.#step(step)),
        answer,
      ),
    );
  }

  #step(step) {
    const task = this.#task;
    const name = `step ${step.step}`;
    const newest = step === task.steps.at(-1) && "This is the newest step.";
    const goBack = () => undoRedoOrBack("back", { task: task.task, step: step.step });
    const group = (title, reported) => {
      const files = step.files.filter((file) => file.reported === reported);
      if (!files.length) return null;
      const rows = this.#folds.list(`${name} ${title}`, files, (file) => this.#file(step, file));
      return h(
        "div.group",
        h("p.dim", step.kind === "work" || step.kind === "outside" ? title : "Changed"),
        rows,
      );
    };
    const line = h(
      "div.line",
      h("span.label", `Step ${step.step}`),
      h("span.what", { title: step.title.slice(0, 2000) }, prose(oneLine(step.title))),
      step.overlapping && badge("several calls at once"),
      step.trimmed && badge("trimmed to save space"),
      fateBadges(step.files),
      h(
        "span.buttons",
        step.files.length > 0 && this.#shifts(name, { step: step.step }, step.files),
        button("Go back here", goBack, {
          style: "quiet",
          why: newest,
          focus: `back ${name}`,
        }),
        button("Fork from here", () => fork(task, step.step), {
          style: "quiet",
          focus: `fork ${name}`,
        }),
      ),
    );
    return h(
      "section.step",
      { "aria-label": name },
      line,
      group("Reported", true),
      group("Detected", false),
    );
  }

  #file({ step, kind, files }, file) {
    return this.#folds.file(
      ["step-file", { task: this.#task.task, step, path: file.path }],
      [sign(file.change), fileName(file)],
      lineCounts(file),
      h("span.dim.what", some(file.symbols.map((symbol) => symbol.name).filter(Boolean), 4)),
      files.length > 1 && [
        fateBadges([file]),
        // A sync is undone only as a whole.
        kind !== "sync" &&
          h(
            "span.buttons",
            this.#shifts(`${file.path} of step ${step}`, { step, only: [file.path] }, [file]),
          ),
      ],
    );
  }
}
