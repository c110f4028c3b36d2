// What a task did beside changing files: git, the network, and what stays in the copy.

import { h } from "./dom.js";
import { some } from "./wording.js";

const MOST = 30;

/** `git` draws the lines of git work. */
export function footnotes(task, git) {
  const names = (list, after) =>
    list.length > 0 && h("div", h("code", some(list, MOST)), h("span.dim", ` ${after}`));
  const hosts = (allowed) =>
    task.hosts.filter((host) => host.allowed === allowed).map((host) => host.target);
  const rows = Object.entries({
    Moved: [
      names(
        task.moved_folders.map(({ origin, path }) => `${origin}/ → ${path}/`),
        "",
      ),
    ],
    Git: git.lines(task),
    Network: [names(hosts(true), "reached"), names(hosts(false), "refused")],
    Ignored: [names(task.ignored, "stays in the copy")],
    Special: [names(task.special, "sockets, pipes or devices, never committed")],
    Outside: [names(task.outside, "written in the task's home, never committed")],
    Secrets: [names(task.masked, "masked"), names(task.withheld, "withheld")],
    Unmasked: [names(task.unmasked, "seen as it is, since git tracks it")],
    Sandbox: [task.weakness && `Ran with ${task.weakness}`],
  }).filter(([, lines]) => lines.some(Boolean));
  return (
    rows.length > 0 &&
    h(
      "dl.footnotes",
      rows.map(([title, lines]) => [h("dt", title), h("dd", lines)]),
    )
  );
}
