// A tip for the player under the pointer or the focus, whose text lights up in the input.
function describeError({ choices, values, errors, scale, signed }, i) {
  if (errors[i] === 0) return "standard error 0";
  if (Number.isNaN(errors[i])) return "error unknown";
  const bound = choices.length > 1 || !signed ? "at most " : "", reach = Z_95 * errors[i];
  const error = `standard error ${bound}${errorText(errors[i], scale)}`;
  if (!signed) return error;
  const interval = `${number(values[i] - reach, scale)} to ${number(values[i] + reach, scale)}`;
  const verdict = isUnsure(values[i], errors[i]) ? "\nThe sign is not settled." : "";
  return `${error}\n95% interval ${interval}${verdict}`;
}

function offerTips(report) {
  const { root } = report, tip = report.one(".ap-tip"), [name, value, error] = tip.children;
  const hide = () => {
    tip.hidden = true;
    report.all(".ap-lit").forEach((mark) => mark.classList.remove("ap-lit"));
  };
  const reveal = (event) => {
    hide();
    const target = event.target.closest("[data-player], [data-row], .ap-marker");
    if (!target) return;
    const { player, row, source } = target.dataset, i = +(player ?? row ?? source), { view } = report;
    report.all(`[data-player="${i}"]`).forEach((mark) => mark.classList.add("ap-lit"));
    name.textContent = report.data.names[i] + report.suffix(i);
    // A footnote is about its sentence, whatever is selected.
    value.textContent = source ? target.dataset.value : number(view.values[i], view.scale, view.signed);
    error.textContent = source ? "for this sentence" : describeError(view, i);
    tip.hidden = false;
    // A player can wrap over several lines: point at the one under the pointer.
    const lines = [...target.getClientRects()], frame = root.getBoundingClientRect();
    const line = lines.find((box) => event.clientY <= box.bottom) ?? lines[0];
    const left = (event.clientX ?? line.left) - frame.left - 12;
    const fitsBelow = line.bottom + tip.offsetHeight + 8 < Math.min(innerHeight, frame.bottom);
    const top = fitsBelow ? line.bottom + 6 : line.top - tip.offsetHeight - 6;
    tip.style.left = `${Math.max(4, Math.min(left, frame.width - tip.offsetWidth - 4))}px`;
    tip.style.top = `${top - frame.top}px`;
  };
  for (const type of ["pointerover", "focusin"]) root.addEventListener(type, reveal);
  root.addEventListener("focusout", hide);
  // A finger leaves as it lifts, which is just when the tip is read.
  root.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hide());
  onEscape(root, hide);
}
