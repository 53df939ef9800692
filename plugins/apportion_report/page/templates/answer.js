// Selecting a stretch of the answer: by click, drag, keys, or the browser's own selection.
class Answer {
  unit = "token";
  chosen = [];
  anchor = 0;
  awaitsEnd = false;

  constructor(report) {
    this.report = report;
    this.box = report.one(".ap-answer");
    this.parts = report.all("[data-part]");
    this.caption = report.one(".ap-selection");
    this.firstCaption = [...this.caption.childNodes];
    this.parts.forEach((part) => { part.role = "button"; part.ariaPressed = false; });
    rove(this.box, "[data-part]", (event, part) => {
      if (!event.shiftKey) return;
      if (!this.chosen.length) this.anchor = +event.target.dataset.part;
      this.choose(this.between(this.anchor, +part.dataset.part));
    });
    this.offerPointer();
    this.offerUnits();
    document.addEventListener("selectionchange", () => this.followSelection());
    report.one(".ap-reset").addEventListener("click", () => this.clear());
    onEscape(report.root, () => this.clear());
  }

  between(a, b) {
    const first = Math.min(a, b), last = Math.max(a, b), { sentences } = this.report.data;
    if (this.unit !== "sentence") return range(first, last + 1);
    const end = sentences.find((start) => start > last) ?? this.parts.length;
    return range(sentences.findLast((start) => start <= first), end);
  }

  choose(positions) {
    if (String(positions) === String(this.chosen)) return;
    const { parts, report } = this, chosen = this.chosen = positions;
    parts.forEach((part, i) => { part.ariaPressed = i >= chosen[0] && i <= chosen.at(-1); });
    // The whole answer has errors of its own, tighter than the sum of its tokens'.
    const isFirst = !chosen.length || (chosen.length === parts.length && !report.data.isSpan);
    const text = document.createElement("bdi");
    const sides = Map.groupBy(chosen.map((i) => parts[i]), (part) => part.parentElement).values();
    text.textContent = [...sides]
      .map((side) => `“${side.map((part) => part.textContent).join("").trim() || "␣"}”`)
      .join(" against ");
    this.caption.replaceChildren(...(isFirst ? this.firstCaption : [text]));
    report.one(".ap-reset").disabled = !chosen.length;
    report.show(isFirst ? [0] : chosen.map((i) => i + 1));
  }

  clear() {
    if (this.selectedParts().length) getSelection().removeAllRanges();
    this.awaitsEnd = false;
    this.choose([]);
  }

  pick(at, withShift) {
    const extend = (withShift || this.awaitsEnd) && this.chosen.length > 0;
    this.awaitsEnd = this.unit === "range" && !extend;
    if (!extend) this.anchor = at;
    const positions = this.between(this.anchor, at);
    this.choose(!extend && String(positions) === String(this.chosen) ? [] : positions);
  }

  // The positions of the parts that the browser's own selection covers any text of.
  selectedParts() {
    const selection = getSelection();
    if (selection.isCollapsed || !selection.containsNode(this.box, true)) return [];
    const whole = selection.getRangeAt(0);
    return range(0, this.parts.length).filter((i) => {
      const text = this.parts[i].firstChild;
      if (!text || !whole.intersectsNode(text)) return false;
      const start = whole.startContainer === text ? whole.startOffset : 0;
      return start < (whole.endContainer === text ? whole.endOffset : text.length);
    });
  }

  // A drag that starts beside the text is the browser's, and so is a long press on a phone.
  followSelection() {
    const positions = this.selectedParts();
    if (positions.length) this.choose(this.between(this.anchor = positions[0], positions.at(-1)));
  }

  offerPointer() {
    const { box, parts } = this;
    const partOf = (element) => box.contains(element) ? element.dataset.part : undefined;
    const preview = (positions) => parts.forEach((part, i) => {
      part.classList.toggle("ap-near", i >= positions[0] && i <= positions.at(-1));
    });
    let start, dragged = false;
    box.addEventListener("pointerdown", (event) => {
      start = event.button === 0 ? partOf(event.target) : undefined;
      dragged = false;
    });
    box.addEventListener("mousedown", (event) => {
      if (start === undefined) return;
      event.preventDefault();
      getSelection().removeAllRanges();
      parts[start].focus({ preventScroll: true, focusVisible: false });
    });
    box.addEventListener("pointermove", (event) => {
      // A finger's events all go to the element that it first touched.
      const at = partOf(document.elementFromPoint(event.clientX, event.clientY));
      if (event.pointerType !== "touch") preview(at === undefined ? [] : this.between(at, at));
      if (!(event.buttons & 1)) start = undefined;
      if (at === undefined || start === undefined || (at === start && !dragged)) return;
      dragged = true;
      this.awaitsEnd = false;
      this.choose(this.between(this.anchor = +start, +at));
    });
    box.addEventListener("pointerleave", () => preview([]));
    box.addEventListener("click", (event) => {
      const at = partOf(event.target), endsDrag = dragged && event.detail > 0;
      if (at !== undefined && !endsDrag) this.pick(+at, event.shiftKey);
    });
  }

  offerUnits() {
    const buttons = this.report.all("[data-unit]");
    buttons.forEach((button) => button.addEventListener("click", () => {
      this.unit = button.dataset.unit;
      this.awaitsEnd = false;
      buttons.forEach((other) => { other.ariaPressed = other === button; });
      if (this.chosen.length) this.choose(this.between(this.chosen[0], this.chosen.at(-1)));
    }));
  }
}

// Footnotes after each sentence and before each source. One that is clicked shows both.
function offerCitations(report, answer) {
  const parts = report.all("[data-part]");
  for (const claim of report.all(".ap-claim")) {
    const { first, last } = claim.dataset;
    const markers = [...claim.querySelectorAll(".ap-source")].map((source) => {
      const marker = document.createElement("span"), player = source.dataset.source;
      const footnote = source.querySelector(".ap-footnote").childNodes[1].data;
      marker.className = "ap-marker";
      Object.assign(marker.dataset, { source: player, footnote, value: source.lastChild.textContent });
      report.markOf(player)?.setAttribute("data-footnote", footnote);
      for (const element of [marker, source]) {
        element.addEventListener("click", () => {
          answer?.choose(range(+first, +last + 1));
          report.markOf(player)?.focus();
        });
      }
      source.role = "button";
      return marker;
    });
    parts[last].after(...markers);
  }
  rove(report.one(".ap-citations"), ".ap-source");
}
