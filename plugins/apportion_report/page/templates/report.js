// One result. Reports have no ids and share no state, so a document can hold many. The script
// sets users' text only as text; the markup that it puts in place was escaped by the template.
function putInPlace(root) {
  root.querySelectorAll("[data-live]").forEach((slot) => { slot.outerHTML = slot.dataset.live; });
}

class Report {
  constructor(root) {
    putInPlace(this.root = root);
    const data = this.data = JSON.parse(this.one(".ap-data").dataset.json);
    for (const name of ["values", "errors"]) data[name] = decode(data[name], data.floatBytes);
    for (const name of ["scales", "payoffs"]) data[name] = decode(data[name], 8);
    this.n = data.names.length;
    this.marks = this.all("[data-player]");
    this.offerMenus();
    this.view = this.sum([this.inMenus()]);
    this.offerRanking();
    this.all(".ap-input, .ap-tiles, .ap-figure svg").forEach((box) => rove(box, "[data-player]"));
    offerTips(this);
    const answer = this.one(".ap-reset") && new Answer(this);
    if (this.one(".ap-citations")) offerCitations(this, answer);
    // A click on its text then takes the focus, so that Escape is not the notebook's.
    root.tabIndex = -1;
    root.dataset.ready = "";
    this.scrollToStrongest();
    // A notebook may run this before the report has a size.
    const observer = new ResizeObserver(() => {
      if (!root.clientWidth) return;
      observer.disconnect();
      this.scrollToStrongest();
    });
    observer.observe(root);
  }

  one(selector) { return this.root.querySelector(selector); }

  all(selector) { return [...this.root.querySelectorAll(selector)]; }

  write(selector, text) { this.all(selector).forEach((element) => { element.textContent = text; }); }

  markOf(player) { return this.one(`[data-player="${player}"]`); }

  offerMenus() {
    this.menus = this.all(".ap-menu");
    this.menus.forEach((menu, at) => {
      const { options, chosen } = this.data.menus[at], list = new DocumentFragment();
      options.forEach((label) => list.append(new Option(label)));
      menu.append(list);
      menu.selectedIndex = chosen;
      menu.addEventListener("change", () => this.show([this.inMenus()]));
    });
  }

  // The choice that the menus make. With none it is 0, the result's own values.
  inMenus() { return this.menus.reduce((at, menu) => at * menu.length + menu.selectedIndex, 0); }

  // The chosen row's own value of a feature. The first option of a menu is the mean.
  suffix(i) {
    const menu = this.menus[this.data.menus.findIndex(({ name }) => name === "Row")];
    return this.data.featureValues[menu ? menu.selectedIndex - 1 : 0]?.[i] ?? "";
  }

  // Errors add up to an upper bound, as in Result.for_span.
  sum(choices) {
    const { n, data } = this, values = new Float64Array(n), errors = new Float64Array(n);
    let base = 0, grand = 0;
    for (const choice of choices) {
      for (let i = 0; i < n; i++) {
        values[i] += data.values[choice * n + i] * data.scales[choice];
        errors[i] += (data.errors[choice * n + i] ?? 0) * data.scales[choice];
      }
      base += data.payoffs[2 * choice];
      grand += data.payoffs[2 * choice + 1];
    }
    const scale = values.reduce((most, value) => Math.max(most, Math.abs(value) || 0), 0) || 1;
    const signed = this.menus.every((menu) => menu.selectedIndex > 0);
    return { choices, values, errors, base, grand, scale, signed };
  }

  paint(element, i) {
    const { values, errors, scale } = this.view;
    element.style.setProperty("--v", (values[i] / scale || 0).toFixed(3));
    element.classList.toggle("ap-neg", values[i] < 0);
    element.classList.toggle("ap-unsure", isUnsure(values[i], errors[i]));
  }

  show(choices) {
    const { base, grand, scale, signed } = this.view = this.sum(choices);
    const size = Math.max(Math.abs(grand - base), scale);
    this.root.classList.toggle("ap-mean", !signed);
    this.marks.forEach((mark) => this.paint(mark, +mark.dataset.player));
    this.write(".ap-scale-low", number(-scale, scale));
    this.write(".ap-scale-high", number(scale, scale, signed));
    this.write(".ap-base", number(base, size, false));
    this.write(".ap-grand", number(grand, size, false));
    this.write(".ap-total", number(grand - base, size));
    this.drawRanking();
    this.writeShares();
    this.scrollToStrongest();
  }

  // The same as `shares` in regions.py.
  writeShares() {
    const { values, scale } = this.view;
    const totals = this.data.modalities.map((players) => players.reduce((sum, i) => sum + values[i], 0));
    const size = totals.reduce((sum, total) => sum + Math.abs(total), 0) || 1;
    this.all(".ap-modalities b").forEach((cell, i) => {
      cell.textContent = `${number(totals[i], scale)} (${fixed(100 * Math.abs(totals[i]) / size, 0)}%)`;
    });
  }

  // In a long input the source of a claim may be out of sight. Only the input's box moves.
  scrollToStrongest() {
    const { values } = this.view, box = this.one(".ap-input");
    // What raises the payoff is the source, unless something lowers it twice as much.
    const weight = (value) => value < 0 ? -value / 2 : value;
    const best = values.reduce((at, value, i) => weight(value) > weight(values[at]) ? i : at, 0);
    const mark = box?.querySelector(`[data-player="${best}"]`)?.getBoundingClientRect();
    if (!mark) return;
    const frame = box.getBoundingClientRect();
    if (mark.top < frame.top || mark.bottom > frame.bottom - frame.height / 4) {
      box.scrollTop += mark.top - frame.top - frame.height / 3;
    }
  }

  offerRanking() {
    this.chart = this.one(".ap-ranking .ap-chart");
    this.shown = this.chart.rows.length - 1;
    this.enlistRows = rove(this.chart, "[data-row]");
    this.chart.addEventListener("click", ({ target }) => {
      this.markOf(target.closest("[data-row]")?.dataset.row)?.focus();
    });
    this.one(".ap-order")?.addEventListener("change", () => this.drawRanking());
    this.one(".ap-more")?.addEventListener("click", () => {
      this.shown = Math.min(this.n, this.shown < 100 ? 100 : this.shown + 500);
      this.drawRanking();
    });
  }

  drawRanking() {
    const { values, errors, scale, signed } = this.view, { names, scaling, caseColumns } = this.data;
    const key = {
      size: (i) => -Math.abs(values[i]), high: (i) => -values[i], low: (i) => values[i],
      position: (i) => i,
    }[this.one(".ap-order")?.value ?? "size"];
    const columns = caseColumns.map((cells) => (i) => cells[i]);
    if (scaling) columns.unshift(scaled(scaling, this.view));
    const [head, model] = this.chart.rows;
    const order = range(0, this.n).sort((a, b) => isNaN(key(a)) - isNaN(key(b)) || key(a) - key(b));
    let low = 0, high = 0;
    const rows = order.slice(0, this.shown).map((i) => {
      const row = model.cloneNode(true), value = values[i] / scale || 0, reach = Z_95 * errors[i] / scale || 0;
      const fill = (selector, text) => row.querySelector(selector)?.replaceChildren(text);
      if (signed) low = Math.min(low, value - reach);
      high = Math.max(high, value + reach);
      row.dataset.row = i;
      this.paint(row, i);
      row.style.setProperty("--e", reach.toFixed(3));
      fill(".ap-name", names[i]);
      fill(".ap-suffix", this.suffix(i));
      fill(".ap-value", number(values[i], scale, signed));
      fill(".ap-error", errorText(errors[i], scale));
      row.querySelectorAll(".ap-extra").forEach((cell, at) => cell.replaceChildren(columns[at](i)));
      return row;
    });
    head.parentElement.replaceChildren(head, ...rows);
    this.enlistRows();
    this.chart.classList.toggle("ap-long", rows.some((row) => row.cells[0].textContent.length > 14));
    this.chart.style.setProperty("--lo", low.toFixed(3));
    this.chart.style.setProperty("--hi", Math.max(high, low + 0.01).toFixed(3));
    this.write(".ap-shown", fixed(this.shown, 0));
    this.one(".ap-more")?.toggleAttribute("hidden", this.shown === this.n);
  }
}

document.querySelectorAll(".ap-report:not([data-ready], .ap-entry > *)").forEach((root) => new Report(root));
