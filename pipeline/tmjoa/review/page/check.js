// Check: accept a joint, correct its centre or exclude it.

import { attempt, byId, element, row, say } from "./dom.js";
import { Job } from "./job.js";
import { enter, forgetVolumes, list, volume } from "./server.js";
import { crossing, isMoved, show } from "./viewer.js";

const DONE = { accept: "accepted", centre: "corrected", exclude: "excluded" };
const POLL_MS = 2000;

export class Check extends Job {
  name = "Check";

  fetchJoints() {
    return list("check");
  }

  async open() {
    await super.open();
    // The list fills up while the server is still finding joints.
    const isWaiting = () => this.joints.some((each) => each.state === "waiting");
    this.poll = setInterval(() => isWaiting() && attempt(() => this.poll && this.refresh()), POLL_MS);
  }

  close() {
    this.poll = clearInterval(this.poll);
  }

  isDone(joint) {
    return Boolean(joint.verdict.action);
  }

  tag({ verdict, state }) {
    if (verdict.action) return [DONE[verdict.action], "good"];
    return state === "found" ? ["", ""] : [state, state === "waiting" ? "quiet" : "warning"];
  }

  progress() {
    const waiting = this.joints.filter((each) => each.state === "waiting").length;
    return super.progress() + (waiting ? `; still looking for ${waiting}` : "");
  }

  async display(loaded) {
    this.whole = false;
    const failure = await super.display(loaded).catch((error) => error);
    const isNew = this.joint.state === "waiting";
    // Its box is shown at once, and what the search said of it follows.
    if (isNew && !failure) attempt(async () => this.poll && (await this.refresh(), this.drawPanel()));
    if (!failure) return;
    if (isNew) await this.refresh();
    if (this.joint.state !== "not found" || !this.study.centres) throw failure;
    await this.toggleWhole();
    loaded();
  }

  async toggleWhole() {
    say("Loading…");
    show(await volume(this.whole ? "box" : "whole", { token: this.token }));
    this.whole = !this.whole;
    say("");
    this.drawPanel();
  }

  panel() {
    const { source, confidence, notes, verdict } = this.joint;
    const how = { located: `Found automatically, with confidence ${confidence.toFixed(2)}.`, middle: "This is the middle of the scan." };
    const lines = [
      verdict.action ? `It has been ${DONE[verdict.action]}${verdict.reason ? `: ${verdict.reason}` : "."}` : how[source],
      this.study.centres && "The cross belongs in the middle of the condylar head. To correct it, click there and save the centre.",
    ];
    return [
      row("", this.actions()),
      element("p", { className: "quiet" }, lines.filter(Boolean).join(" ")),
      ...notes.map((note) => element("p", { className: "warning" }, note)),
    ];
  }

  actions() {
    const centres = [
      { key: "c", name: "Save the centre", run: () => this.saveCentre() },
      { key: "w", name: "Whole scan", pressed: this.whole, run: () => this.toggleWhole() },
    ];
    return [
      { key: "Enter", name: "Accept", run: () => this.save({ action: "accept" }) },
      ...(this.study.centres ? centres : []),
      { key: "x", name: "Exclude", run: () => this.exclude() },
      { key: "u", name: "Undo", run: async () => this.showAgain(await enter("undo-verdict"), "Undone.") },
    ];
  }

  async save(fields) {
    await enter("verdict", { token: this.token, ...fields });
    Object.assign(this.joint.verdict, { reason: null }, fields);
    this.redrawCurrent();
    await this.goOn();
  }

  async saveCentre() {
    if (!isMoved()) throw new Error("Click the right centre first.");
    say("Cutting the box…");
    await enter("verdict", { token: this.token, action: "centre", centre: crossing() });
    await this.showAgain(this.token, "Saved. This is the new box.");
  }

  async showAgain(token, text) {
    forgetVolumes(token);
    await this.refresh();
    await this.go(token);
    say(text, "good");
  }

  async exclude() {
    const dialog = Object.assign(byId("exclusion"), { returnValue: "" });
    dialog.showModal();
    byId("reason").select();
    await new Promise((resolve) => (dialog.onclose = resolve));
    if (dialog.returnValue) await this.save({ action: "exclude", reason: byId("reason").value });
  }
}
