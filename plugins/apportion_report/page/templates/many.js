// The list of many results. A report starts when it is first opened, so a long list loads fast.
function offerList(list) {
  putInPlace(list.querySelector("section:last-child > .ap-bar-head"));
  list.addEventListener("toggle", ({ target }) => {
    const root = target.querySelector(":scope > .ap-report:not([data-ready])");
    if (root) new Report(root);
  }, { capture: true });

  const entries = [...list.querySelectorAll(".ap-entry")], filter = list.querySelector(".ap-filter");
  const textOf = (entry) => [...entry.querySelectorAll(".ap-line, .ap-answer, .ap-input")]
    .map((part) => part.textContent).join("\n").toLowerCase();
  let texts;
  filter.addEventListener("input", () => {
    const wanted = filter.value.trim().toLowerCase();
    texts ??= entries.map(textOf);
    entries.forEach((entry, i) => { entry.hidden = !texts[i].includes(wanted); });
    const found = entries.filter((entry) => !entry.hidden).length;
    list.querySelector(".ap-found").textContent = wanted && `${fixed(found, 0)} found`;
  });
}

document.querySelectorAll(".ap-many").forEach(offerList);
