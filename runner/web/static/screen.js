// Watching a background run. The server emulates its terminal, and sends only text and style names.

import { call } from "./api.js";
import { arrange, fill, h, keeper } from "./dom.js";
import { badge, button, command, empty } from "./parts.js";
import { stopButton } from "./runs.js";
import { oneLine } from "./wording.js";

const PAUSE = 400;

function ending({ running, stopped, interrupted, exit_code }) {
  if (running) return badge("running", "blue");
  if (stopped) return badge("stopped");
  if (interrupted) return badge("interrupted", "red");
  return badge(`exit ${exit_code}`, exit_code ? "red" : "green");
}

const line = ([pieces]) =>
  h(
    "p",
    pieces.map(([text, style]) => (style ? h("span", { class: style }, text) : text)),
  );

export class Screen {
  #head = h("header");
  #lines = h("div");
  #box = h("div.terminal", { role: "group", "aria-label": "Screen", tabindex: 0 }, this.#lines);
  #foot = h("footer");
  #card = h("div.screen.card", this.#head, this.#box, this.#foot);
  #keep = keeper(line);
  #task;
  #run;
  #drawn;
  #newest;
  #timer;
  element = h("div");

  update(task) {
    this.#task = task;
    if (!task.detached_runs.some(({ run }) => run === this.#run)) this.#run = undefined;
    const how = ["Start one with ", h("code", `task run ${task.task} --detach -- COMMAND`), "."];
    const any = task.detached_runs.length > 0;
    arrange(this.element, [any ? this.#card : empty("No run in the background", how)]);
    if (any) this.#look();
  }

  /** Output does not change the revision, so the screen asks for itself while it is in sight. */
  async #look() {
    clearTimeout(this.#timer);
    const started = performance.now();
    const answer = (this.#newest = call("screen", { task: this.#task.task, run: this.#run }));
    // The page as a whole reports a server or a task that has gone.
    const shown = await answer.catch(() => null);
    if (answer !== this.#newest) return;
    if (shown) this.#draw(shown);
    if (shown?.running !== false) this.#lookAgain(2 * (performance.now() - started));
  }

  #lookAgain(pause = 0) {
    const next = () => (document.hidden ? this.#lookAgain() : this.#look());
    this.#timer = setTimeout(() => this.element.isConnected && next(), Math.max(PAUSE, pause));
  }

  #draw({ lines, ...shown }) {
    // Lines that stay keep their elements, so a selection in them holds. Equal ones are counted.
    const seen = new Map();
    const nth = (key) => seen.set(key, (seen.get(key) ?? 0) + 1).get(key);
    arrange(this.#lines, this.#keep(lines.map((pieces) => [pieces, nth(JSON.stringify(pieces))])));
    const signature = JSON.stringify([shown, this.#task.detached_runs]);
    if (signature !== this.#drawn) this.#drawFrame(shown);
    this.#drawn = signature;
  }

  #drawFrame({ task, run, title, running, ...more }) {
    const runs = this.#task.detached_runs;
    const choice = (each) => {
      const choose = () => {
        this.#run = each.run;
        this.#look();
      };
      const element = button(`Run ${each.run}`, choose, { style: "quiet", hint: each.title });
      element.setAttribute("aria-pressed", each.run === run);
      return element;
    };
    fill(
      this.#head,
      h("code", oneLine(title)),
      ending({ running, ...more }),
      runs.length > 1 && runs.map(choice),
      running && runs.length > 1 && stopButton(`run ${run} of ${task}`, { tasks: [task], run }),
    );
    const attach = `task attach ${task}${runs.length > 1 ? ` --run ${run}` : ""}`;
    fill(this.#foot, running && [h("span.dim", "To type here:"), command(attach)]);
  }
}
