// What the jobs share: a list of joints, of which one is shown and the next are already loading.

import { attempt, byId, element, say } from "./dom.js";
import { volume } from "./server.js";
import { show } from "./viewer.js";

const LOADED_AHEAD = 2;

// A job gives `fetchJoints`, `isDone`, `tag`, `panel` and `actions`, and may extend `display`.
export class Job {
  joints = [];
  token = null;
  emptyText = "There is no joint to show.";

  constructor(study) {
    this.study = study;
  }

  get joint() {
    return this.joints.find((each) => each.token === this.token);
  }

  get place() {
    return this.joints.findIndex((each) => each.token === this.token);
  }

  async open() {
    [this.joints, this.token] = [[], null];
    try {
      await this.refresh();
    } finally {
      await this.go((this.joints.find((each) => !this.isDone(each)) ?? this.joints[0])?.token);
    }
    if (!this.joints.length) say(this.emptyText);
  }

  close() {}

  async refresh() {
    this.joints = await this.fetchJoints();
    this.drawList();
  }

  async go(token) {
    this.token = token;
    say("");
    delete document.body.dataset.shown;
    this.markCurrent();
    byId("caption").textContent = this.joint ? this.caption(this.joint) : "";
    byId("panel").replaceChildren();
    if (!this.joint) return show(null);
    // The last joint must not stay in view under this one's name.
    const slow = setTimeout(() => (show(null), say("Loading…")), 150);
    try {
      await this.display(() => (clearTimeout(slow), say("")));
    } catch (error) {
      show(null);
      say(error.message, "warning");
    }
    clearTimeout(slow);
    this.drawPanel();
    document.body.dataset.shown = token;
    for (const next of this.following().slice(0, LOADED_AHEAD)) volume("box", { token: next.token });
  }

  async display(loaded) {
    show(await volume("box", { token: this.token }));
    loaded();
  }

  caption(joint) {
    return joint.caption;
  }

  // The joints after this one that are still open, and then those before it.
  following() {
    const others = [...this.joints.slice(this.place + 1), ...this.joints.slice(0, this.place)];
    return others.filter((each) => !this.isDone(each));
  }

  async goOn() {
    const [next] = this.following();
    await this.go(next?.token ?? this.token);
    if (!next) say("Saved. That was the last one; `dvc repro` takes the entries in.", "good");
  }

  step(by) {
    const next = this.joints[this.place + by];
    return next && this.go(next.token);
  }

  drawPanel() {
    byId("panel").replaceChildren(...(this.joint ? this.panel() : []));
    byId("progress").textContent = this.progress();
  }

  progress() {
    return `${this.joints.filter((each) => this.isDone(each)).length} of ${this.joints.length} done`;
  }

  drawList() {
    byId("list").replaceChildren(...(byId("side").hidden ? [] : this.joints.map((each) => this.item(each))));
    byId("progress").textContent = this.progress();
    this.markCurrent();
  }

  item(joint) {
    const [text, className] = this.tag(joint);
    const properties = { title: joint.caption, onclick: () => attempt(() => this.go(joint.token)) };
    return element("li", properties, element("span", {}, joint.caption), element("span", { className }, text));
  }

  redrawCurrent() {
    byId("list").children[this.place]?.replaceWith(this.item(this.joint));
  }

  markCurrent() {
    byId("list").querySelector("[aria-current]")?.removeAttribute("aria-current");
    const item = byId("list").children[this.place];
    item?.setAttribute("aria-current", "true");
    item?.scrollIntoView({ block: "nearest" });
  }
}
