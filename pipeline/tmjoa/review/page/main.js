// Starts the page, switches between its jobs and hands out the keys.

import { Check } from "./check.js";
import { attempt, button, byId, element, keyCap } from "./dom.js";
import { Inspect } from "./inspect.js";
import { Disagreements, Read } from "./read.js";
import { list } from "./server.js";
import { viewerActions } from "./viewer.js";

let jobs = [];
let job = null;

async function switchTo(next) {
  job?.close();
  job = next;
  const following = jobs[(jobs.indexOf(job) + 1) % jobs.length];
  const tabs = jobs.map((each) => ({ name: each.name, key: each === following ? "v" : "", pressed: each === job, run: () => switchTo(each) }));
  byId("jobs").replaceChildren(...(jobs.length > 1 ? tabs.map(button) : []));
  byId("list").replaceChildren();
  byId("progress").textContent = "";
  await job.open();
}

const help = { key: "?", name: "Keys", run: showHelp };

function actions() {
  return [
    ...(job.joint ? job.actions() : []),
    { key: "ArrowRight", name: "Next joint", run: () => job.step(1) },
    { key: "ArrowLeft", name: "Previous joint", run: () => job.step(-1) },
    ...(jobs.length > 1 ? [{ key: "v", name: "Next job", run: () => switchTo(jobs[(jobs.indexOf(job) + 1) % jobs.length]) }] : []),
    ...viewerActions,
    help,
  ].filter((action) => action.key);
}

function showHelp() {
  byId("keys").replaceChildren(...actions().flatMap(({ key, name }) => [element("dt", {}, keyCap(key)), element("dd", {}, name)]));
  byId("help").showModal();
}

document.onkeydown = (event) => {
  const typing = document.querySelector("dialog[open]") || event.target.matches("select");
  const shortcut = (event.ctrlKey || event.metaKey) && !event.altKey; // AltGr is both Ctrl and Alt
  const key = event.key === "=" ? "+" : event.key;
  const find = () => actions().find((action) => action.key === key);
  if (!job || typing || shortcut || !(key.length === 1 || key === "Enter" || key.startsWith("Arrow"))) return;
  event.preventDefault();
  // A key that is held down may scroll, but not accept joints that nobody has seen.
  if (!event.repeat || key.startsWith("Arrow") || viewerActions.includes(find())) attempt(() => find()?.run());
};

attempt(async () => {
  const study = await list("study");
  byId("synthetic").hidden = !study.synthetic;
  byId("side").hidden = Boolean(study.reader);
  byId("help-button").append(button(help));
  byId("help").onclick = () => byId("help").close();
  jobs = (study.reader ? [Read] : [Check, Disagreements, Inspect]).map((Kind) => new Kind(study));
  await switchTo(jobs[0]);
});
