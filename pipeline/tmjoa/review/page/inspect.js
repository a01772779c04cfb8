// Inspect: the primary model's cases, with its heat maps.

import { attempt, byId, element, row, say, table } from "./dom.js";
import { Job } from "./job.js";
import { list, volume } from "./server.js";
import { showHeat } from "./viewer.js";

const error = ({ label, score, outcome }) => (label === null ? -1 : Math.abs(label - score) + (outcome !== "right"));
const ORDERS = {
  "Worst errors first": (a, b) => error(b) - error(a),
  "Highest score first": (a, b) => b.score - a.score,
  "Lowest score first": (a, b) => a.score - b.score,
};
const EVERYONE = "All cases";

export class Inspect extends Job {
  name = "Inspect";
  target = "";
  withHeat = true;

  async fetchJoints() {
    this.model = await list("inspect");
    const groups = new Set(this.model.joints.flatMap((each) => each.groups));
    [this.order, this.group] = [Object.keys(ORDERS), [EVERYONE, ...[...groups].sort()]].map((options) => {
      const onchange = ({ target }) => (target.blur(), attempt(() => this.rearrange()));
      return element("select", { onchange }, ...options.map((text) => element("option", { value: text }, text)));
    });
    [this.order.ariaLabel, this.group.ariaLabel] = ["Order", "Subgroup"];
    byId("filters").replaceChildren(this.order, this.group);
    return this.chosen();
  }

  close() {
    byId("filters").replaceChildren();
    this.token = null;
  }

  chosen() {
    const { value } = this.group;
    return this.model.joints.filter((each) => value === EVERYONE || each.groups.includes(value)).sort(ORDERS[this.order.value]);
  }

  rearrange() {
    this.joints = this.chosen();
    this.drawList();
    return this.go(this.joints[0].token);
  }

  isDone() {
    return false;
  }

  tag({ score, outcome }) {
    return outcome === "right" ? [score.toFixed(2), "quiet"] : [`${outcome} ${score.toFixed(2)}`, "warning"];
  }

  progress() {
    return this.joints.length ? `${this.joints.length} cases of the model ${this.model.name}` : "";
  }

  async display(loaded) {
    await super.display(loaded);
    this.loadHeat();
  }

  // A heat map takes a moment, and nothing waits for it.
  async loadHeat() {
    const { token, target, withHeat } = this;
    const isWanted = () => token === this.token && target === this.target && this.withHeat;
    showHeat(null);
    delete document.body.dataset.heat;
    if (!withHeat) return say("");
    say("Computing the heat map…");
    try {
      const heat = await volume("heat", { token, target });
      if (!isWanted()) return;
      showHeat(heat);
      say("Colour marks what raised the score, scaled to the strongest place in this case. It does not outline a lesion.");
      document.body.dataset.heat = target;
    } catch (failure) {
      if (isWanted()) say(failure.message, "warning");
    }
  }

  heatActions() {
    const targets = ["", ...this.model.targets];
    const next = targets[(targets.indexOf(this.target) + 1) % targets.length];
    const change = (values) => () => (Object.assign(this, values), this.drawPanel(), void this.loadHeat());
    return [
      ...targets.map((target) => ({
        key: target === next && targets.length > 1 ? "t" : "",
        name: target || "label",
        pressed: this.withHeat && target === this.target,
        run: change({ target, withHeat: true }),
      })),
      { key: "h", name: "Hide", pressed: !this.withHeat, run: change({ withHeat: !this.withHeat }) },
    ];
  }

  actions() {
    const turn = (select) => () => ((select.selectedIndex = (select.selectedIndex + 1) % select.length), this.rearrange());
    return [
      ...this.heatActions(),
      { key: "o", name: "Next order", run: turn(this.order) },
      { key: "s", name: "Next subgroup", run: turn(this.group) },
    ];
  }

  panel() {
    const { label, score, targets, groups } = this.joint;
    const { threshold, positive_means } = this.model;
    const word = (positive) => (positive ? "positive" : "negative");
    const lines = [
      ["Given", label === null ? "left out" : word(label), ...Object.values(targets).map(([given]) => given)],
      ["Model", `${score.toFixed(2)}, ${word(score >= threshold)}`, ...Object.values(targets).map(([, called]) => called)],
    ];
    const others = groups.filter((group) => !(group.split(": ")[0] in targets));
    return [
      row("Heat map", this.heatActions()),
      table(["", "label", ...Object.keys(targets)], lines),
      element("p", { className: "quiet" }, `${others.join("; ")}. The threshold is ${threshold.toFixed(2)}. ${positive_means}`),
    ];
  }
}
