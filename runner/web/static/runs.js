// What a running task offers wherever it is shown: its ports, and stopping it.

import { list } from "./dialogs.js";
import { h } from "./dom.js";
import { button } from "./parts.js";
import { previewed } from "./preview.js";
import { counted, oneLine } from "./wording.js";

/** The page's own address holds its token, so a task's server must not learn where a visit began. */
export const portLinks = ({ task, ports }) =>
  ports.map(({ port, host_port, address }) =>
    h(
      "a.port",
      {
        href: address,
        target: "_blank",
        rel: "noopener noreferrer",
        title: `Port ${port} of ${task}, in a new tab`,
        "data-focus": `${task} port ${port}`,
      },
      `:${host_port}`,
    ),
  );

function stop(what, fields) {
  const describe = ({ runs, attempts }) => {
    const rows = [
      ...runs.map(({ run, title }) => [h("span.dim", `run ${run} `), oneLine(title)]),
      ...attempts.map((task) => [h("span.dim", "attempt "), task]),
    ];
    if (!rows.length) return { title: `Nothing runs in ${what}`, body: h("p", "It has ended.") };
    const body = [list(rows), h("p", "What has been changed so far stays in the task.")];
    return { title: `Stop ${what}?`, body, yes: "Stop", style: "danger" };
  };
  const report = ({ runs, attempts }) => ({
    headline: `Stopped ${counted(runs.length + attempts.length, attempts.length ? "attempt" : "run")}`,
  });
  return previewed("stop", fields, describe, report);
}

/** `fields` name the tasks, and perhaps one run. */
export const stopButton = (what, fields, style) =>
  button("Stop", () => stop(what, fields), { style, name: `Stop ${what}` });
