// Makes the items in a box one tab stop. The arrow keys move between them, and Enter or Space
// clicks. Returns a function to call when the items have been replaced.
function rove(box, selector, onMove = () => {}) {
  let items, current;
  const enlist = () => {
    items = [...box.querySelectorAll(selector)];
    [current] = items;
    items.forEach((item) => { item.tabIndex = item === current ? 0 : -1; });
  };
  box.addEventListener("focusin", ({ target }) => {
    if (!target.matches(selector)) return;
    current.tabIndex = -1;
    (current = target).tabIndex = 0;
  });
  box.addEventListener("keydown", (event) => {
    const { target, key, shiftKey } = event, at = items.indexOf(target);
    if (at < 0 || event.altKey || event.ctrlKey || event.metaKey) return;
    const right = target.parentElement.matches(":dir(rtl)") ? -1 : 1;
    const next = items[{
      ArrowRight: at + right, ArrowLeft: at - right, ArrowDown: at + 1, ArrowUp: at - 1,
      Home: 0, End: items.length - 1,
    }[key]];
    if (next) {
      next.focus();
      onMove(event, next);
    } else if (key === "Enter" || key === " ") {
      target.dispatchEvent(new MouseEvent("click", { bubbles: true, shiftKey }));
    } else return;
    event.preventDefault();
  });
  enlist();
  return enlist;
}

// Escape is a report's if the focus is in it, or on nothing else in particular.
function onEscape(root, action) {
  document.addEventListener("keydown", ({ key, target }) => {
    if (key === "Escape" && (root.contains(target) || target.contains(root))) action();
  });
}
