// Choosing the page from the address.

import { call } from "./api.js";
import { ComparisonPage } from "./attempts.js";
import { showError } from "./dialogs.js";
import { arrange, fill, h, plain } from "./dom.js";
import { listen, showKeys } from "./keys.js";
import { follow, refresh } from "./live.js";
import { remark, trouble } from "./parts.js";
import { adopt, prefer } from "./preferences.js";
import { TaskPage } from "./task.js";
import { TasksPage } from "./tasks.js";

const main = document.getElementById("page");
let page, place;
listen(() => page);
document.getElementById("keys").onclick = showKeys;
const { workspace, preferences } = await call("start");
const folder = workspace.split("/").at(-1);

/** Returns whether the page is a new one, which has yet to be read. */
function route() {
  const address = decodeURIComponent(location.hash);
  const [, kind, name, tab] = address.match(/^#\/(tasks|compare)\/([^/]+)\/?(.*)/) ?? [];
  const isNew = place !== `${kind}/${name}`;
  if (isNew) {
    place = `${kind}/${name}`;
    if (kind === "compare") page = new ComparisonPage(name.split(","));
    else page = name ? new TaskPage(name) : new TasksPage();
    document.title = plain([name, folder, "cowtask"].filter(Boolean).join(" · "));
    fill(
      document.getElementById("trail"),
      h("a", { href: "#/", title: workspace }, folder),
      name && h("a", { href: `#/${kind}/${encodeURIComponent(name)}` }, name),
    );
    fill(main, remark("Loading…"));
  }
  page.show?.(tab).catch(showError);
  return isNew;
}

async function read() {
  const reading = page;
  const shown = await reading.read().then(() => reading.element, trouble);
  if (reading === page) arrange(main, [shown]);
  return shown === reading.element;
}

adopt(preferences);
const theme = document.getElementById("theme");
theme.onchange = () => prefer({ theme: theme.value });
theme.disabled = false;
addEventListener("hashchange", () => route() && refresh());
route();
follow(read);
