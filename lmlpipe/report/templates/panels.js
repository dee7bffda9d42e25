const PANELS_PRINTED = 5;

function makeDeck(deck) {
  const panels = [...deck.children];
  const choice = element(
    "select",
    { ariaLabel: deck.dataset.label, autocomplete: "off" },
    ...panels.map((panel) => element("option", {}, panel.firstElementChild.textContent)),
  );
  const back = button("Previous", () => choose(choice.selectedIndex - 1));
  const forward = button("Next", () => choose(choice.selectedIndex + 1));
  const printed = element("p", { className: "warning print-only" });

  function open(index) {
    choice.selectedIndex = index;
    back.disabled = index === 0;
    forward.disabled = index === panels.length - 1;
    panels.forEach((panel, at) => {
      panel.hidden = at !== index;
      panel.classList.toggle("printed", at === index || at < PANELS_PRINTED);
    });
    const count = deck.querySelectorAll("article.printed").length;
    printed.textContent =
      `Printed: ${count} of ${panels.length} ${deck.dataset.plural}, the first ${PANELS_PRINTED}` +
      `${count > PANELS_PRINTED ? " and the open one" : ""}. To print another, open it on the screen first.`;
    panels[index].dispatchEvent(new Event("panel-opened", { bubbles: true }));
  }

  // The address then names the panel, so that it can be reloaded or passed on.
  function choose(index) {
    open(index);
    history.replaceState(null, "", `#${panels[index].id}`);
  }

  onArrival((target) => {
    const panel = target.closest("article");
    if (!panels.includes(panel)) return;
    open(panels.indexOf(panel));
    (target === panel ? deck : target).scrollIntoView();
    panel.focus({ preventScroll: true });
  });
  choice.onchange = () => choose(choice.selectedIndex);
  deck.addEventListener("open-panel", (event) => open(panels.indexOf(event.target)));
  if (panels.length > PANELS_PRINTED) deck.prepend(printed);
  if (panels.length > 1) {
    deck.prepend(element("div", { className: "tools" }, deck.dataset.label, choice, back, forward));
  }
  open(0);
}

document.querySelectorAll(".deck").forEach(makeDeck);
