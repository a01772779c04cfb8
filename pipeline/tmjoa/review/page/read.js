// Read: one reader's blind answers. Disagreements: the consensus, on the same form.

import { row, say, table } from "./dom.js";
import { Job } from "./job.js";
import { enter, list } from "./server.js";

const DIAGNOSIS_KEYS = { positive: "y", negative: "n", indeterminate: "i" };
const FINDING_KEYS = [..."1234567890!@#$%^&*()"];

export class Read extends Job {
  name = "Read";

  fetchJoints() {
    return list("read");
  }

  isDone(joint) {
    return Boolean(joint.answer || joint.missing);
  }

  caption() {
    return `Joint ${this.place + 1} of ${this.joints.length}, read by ${this.study.reader}`;
  }

  progress() {
    const missing = this.joints.filter((each) => each.missing).length;
    const read = this.joints.filter((each) => each.answer).length;
    return `${read} of ${this.joints.length} read${missing ? `; ${missing} not found in their scans` : ""}`;
  }

  async display(loaded) {
    const findings = Object.fromEntries(this.study.form.findings.map((name) => [name, 0]));
    const { answer } = this.joint;
    this.draft = answer && !answer.unreadable ? structuredClone(answer) : { diagnosis: null, grade: null, findings };
    this.joint.missing = true;
    await super.display(loaded);
    this.joint.missing = false;
    if (answer) say(answer.unreadable ? "Saved as unreadable." : "This is the saved answer.");
  }

  // The form's rows, each with its title.
  choices() {
    const { diagnoses, grades, findings } = this.study.form;
    const { draft } = this;
    const choice = (key, name, pressed, change) => ({ key, name, pressed, run: () => (change(), this.drawPanel()) });
    const nextGrade = grades[(grades.indexOf(draft.grade) + 1) % grades.length];
    return Object.entries({
      Findings: findings.map((name, place) =>
        choice(FINDING_KEYS[place], name, draft.findings[name] === 1, () => (draft.findings[name] ^= 1)),
      ),
      Grade: grades.map((name) => choice(name === nextGrade ? "g" : "", name, draft.grade === name, () => (draft.grade = name))),
      Diagnosis: diagnoses.map((name) => choice(DIAGNOSIS_KEYS[name], name, draft.diagnosis === name, () => (draft.diagnosis = name))),
    }).filter(([, actions]) => actions.length);
  }

  closing() {
    if (this.joint.missing) return [{ key: "Enter", name: "Go on", run: () => this.goOn() }];
    return [
      { key: "Enter", name: "Save", run: () => this.save(this.draft) },
      { key: "x", name: "Unreadable", run: () => this.save({ unreadable: true }) },
      { key: "u", name: "Undo", run: () => this.undo() },
    ];
  }

  actions() {
    return [...this.choices().flatMap(([, actions]) => actions), ...this.closing()];
  }

  panel() {
    const form = this.joint.missing ? [] : this.choices().map(([title, actions]) => row(title, actions));
    return [...form, row(" ", this.closing())];
  }

  async save(answer) {
    await enter("answer", { token: this.token, answer });
    this.joint.answer = answer;
    this.redrawCurrent();
    await this.goOn();
  }

  async undo() {
    const token = await enter("undo-answer");
    await this.refresh();
    await this.go(token);
    say("Undone.", "good");
  }
}

export class Disagreements extends Read {
  name = "Disagreements";
  emptyText = "No two readers disagree. To read, start `tmjoa review --reader NAME`.";

  fetchJoints() {
    return list("disagreements");
  }

  caption(joint) {
    return joint.caption;
  }

  tag(joint) {
    return joint.answer ? ["settled", "good"] : ["", ""];
  }

  progress() {
    return `${this.joints.filter((each) => each.answer).length} of ${this.joints.length} settled`;
  }

  panel() {
    const said = ({ unreadable, diagnosis, grade, findings }) => {
      const present = Object.keys(findings).filter((name) => findings[name]);
      return unreadable ? "unreadable" : [diagnosis, grade && `grade ${grade}`, ...present].filter(Boolean).join(", ") || "no finding";
    };
    const answers = Object.entries(this.joint.answers).map(([reader, answer]) => [reader, said(answer)]);
    return [Object.assign(table(["Reader", "Answer"], answers), { className: "beside" }), ...super.panel()];
  }
}
