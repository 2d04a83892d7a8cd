// What the page is doing: one job at a time, from its request to its result.

import { pushAddress, pushEmptyView, readAddress, replaceAddress } from "./address.js";
import { byId, reportIn } from "./dom.js";
import { exampleMaps, examplePhoto } from "./request/examples.js";
import { RequestForm } from "./request/form.js";
import * as progress from "./progress.js";
import { refreshRecent } from "./recent.js";
import { resetAlpha } from "./result/alpha.js";
import { showFusion } from "./result/fusion.js";
import { forgetLayer } from "./result/layers.js";
import { showScene } from "./result/scene.js";
import { scoresOf } from "./result/scores.js";
import { fetchPhoto, showSegmentation } from "./result/segmentation.js";
import { cancel, follow, fuseAgain, getJob, isScene, submit } from "./server/jobs.js";
import { VIEWS, setKind, setState, showNotice } from "./state.js";
import { Viewer } from "./viewer/viewer.js";
import { titleOf } from "./words.js";

export class Workbench {
  #viewer = new Viewer();
  #task = new AbortController();
  #forms = {};
  #catalogue;

  constructor(catalogue) {
    this.#catalogue = catalogue;
    for (const kind of ["segmentation", "fusion"]) {
      this.#forms[kind] = new RequestForm(catalogue[kind], (request) => this.#request(request));
    }
  }

  get form() {
    return this.#forms[document.body.dataset.kind];
  }

  /** Show what an address names: a job, or an empty view. */
  async open({ kind, id }) {
    const signal = this.#startAfresh();
    for (const form of Object.values(this.#forms)) form.clearErrors();
    if (!id) {
      setKind(kind);
      setState("empty");
      return refreshRecent();
    }
    this.#begin("Opening the job");
    try {
      const job = await getJob(id, signal);
      await this.#attend(job, signal);
    } catch (error) {
      if (!signal.aborted) showNotice("The job cannot be opened", error.message);
      refreshRecent();
    }
  }

  async tryExample() {
    const { form } = this;
    const signal = this.#startAfresh();
    this.#begin("Preparing the example");
    try {
      const isFusion = form === this.#forms.fusion;
      const files = isFusion ? await exampleMaps(progress, signal) : [[await examplePhoto(signal)]];
      form.orderWith(...files);
    } catch (error) {
      if (!signal.aborted) showNotice("The example cannot be made", error.message);
    }
  }

  async #request(request) {
    const form = this.#forms[VIEWS[request.kind]];
    const signal = this.#startAfresh();
    this.#begin(titleOf({ inputs: request.files }));
    const onSent = (share) => progress.enter("Uploading", share);
    onSent(0);
    let job;
    try {
      job = await submit(request, onSent, signal);
    } catch (error) {
      if (signal.aborted) return;
      this.#leaveJob();
      setState("empty");
      return form.complain(error);
    }
    await this.#adopt(job, request, signal);
  }

  /** The old result stays in view, at the same zoom, until the new one is there. */
  async #fuseAgain(source, photo, alpha) {
    const { signal: sourceSignal } = this.#task;
    byId("stage-error").textContent = "";
    const job = await fuseAgain(source, { alpha }).catch(reportIn(byId("stage-error")));
    if (!job) return resetAlpha(source);
    const signal = sourceSignal.aborted ? sourceSignal : this.#takeOver();
    if (!signal.aborted) this.#begin(`Fusing again with alpha ${alpha}`, "working result");
    await this.#adopt(job, this.#forms.segmentation.requestOf(source), signal, { source, photo });
  }

  /** Follow a job that this page has just made, or cancel it if it is no longer wanted. */
  async #adopt(job, request, signal, earlier) {
    try {
      this.#forms[VIEWS[job.kind]].remember(job, request);
      if (signal.aborted) return await cancel(job).then(refreshRecent);
      pushAddress(job);
      await this.#attend(job, signal, earlier);
    } catch (error) {
      if (!signal.aborted) showNotice("The result cannot be shown", error.message);
    }
  }

  /** A job that fuses a `source` again has its `photo`, and gives way to it if it has no result. */
  async #attend(job, signal, { source, photo } = {}) {
    if (job.kind in VIEWS) {
      setKind(job.kind, job);
      this.#forms[VIEWS[job.kind]].recall(job);
    }
    progress.onCancel(() => cancel(job));
    refreshRecent();
    const isOfPhoto = job.kind === "segmentation" && !isScene(job);
    const showing = isOfPhoto && (photo ?? this.#showPhoto(job, signal));
    if (!job.ended_at) {
      job = await follow(job, { onChange: progress.showJob, onTrouble: progress.trouble }, signal);
      refreshRecent();
    }
    if (source && !job.result) {
      replaceAddress(source);
      await this.#attend(source, signal, { photo });
      byId("stage-error").textContent = job.error?.message ?? "";
      return;
    }
    if (job.status === "canceled") return showNotice("Canceled", `${titleOf(job)} has no result.`);
    if (job.error) return showNotice("The job failed", job.error.message);
    if (job.kind === "batch") return showNotice("A batch", "Its results are for a program.");
    if (!(job.kind in VIEWS)) return showNotice("Scores", ...scoresOf(job));

    progress.enter("Loading the result", 1);
    progress.onCancel(() => this.#giveUp());
    const context = { job, catalogue: this.#catalogue, viewer: this.#viewer };
    if (isOfPhoto) {
      photo = (await showing) ?? (await fetchPhoto(job, signal));
      const onAlpha = (alpha) => this.#fuseAgain(job, photo, alpha);
      await showSegmentation({ ...context, photo, onAlpha }, signal);
    } else {
      await (isScene(job) ? showScene : showFusion)(context, signal);
    }
    if (!signal.aborted) setState("result");
  }

  /** Show the photo while the job runs. If that fails, it is fetched again with the result. */
  async #showPhoto(job, signal) {
    const picture = await fetchPhoto(job, signal).catch(() => undefined);
    if (picture && !signal.aborted) this.#viewer.show({ picture, size: picture });
    return picture;
  }

  /** Stop following whatever came before. Its job goes on, and stays among the recent ones. */
  #takeOver() {
    this.#task.abort();
    this.#task = new AbortController();
    return this.#task.signal;
  }

  #startAfresh() {
    this.#viewer.clear();
    forgetLayer();
    return this.#takeOver();
  }

  #begin(title, state = "working") {
    progress.begin(title);
    progress.onCancel(() => this.#giveUp());
    setState(state);
  }

  #giveUp() {
    this.#task.abort();
    this.#leaveJob();
    showNotice("Canceled", "Choose a file or a recent job to go on.");
  }

  /** The address must not name a job that no longer shows. Back leads to it again. */
  #leaveJob() {
    if (readAddress().id) pushEmptyView(document.body.dataset.kind);
    refreshRecent();
  }
}
