const PANELS_PRINTED = 5;

function makeDeck(deck) {
  const panels = [...deck.children];
  const choice = element(
    "select",
    { ariaLabel: deck.dataset.label, autocomplete: "off" },
    ...panels.map((panel) => element("option", {}, panel.firstElementChild.textContent)),
  );
  const back = button("Previous", () => open(choice.selectedIndex - 1));
  const forward = button("Next", () => open(choice.selectedIndex + 1));

  function open(index) {
    choice.selectedIndex = index;
    back.disabled = index === 0;
    forward.disabled = index === panels.length - 1;
    panels.forEach((panel, at) => {
      panel.hidden = at !== index;
      panel.classList.toggle("printed", at === index || at < PANELS_PRINTED);
    });
    panels[index].dispatchEvent(new Event("panel-opened", { bubbles: true }));
  }

  function followLink() {
    const panel = panels.find((it) => `#${it.id}` === location.hash);
    if (!panel) return;
    open(panels.indexOf(panel));
    deck.scrollIntoView();
    panel.focus({ preventScroll: true });
  }

  choice.onchange = () => open(choice.selectedIndex);
  deck.addEventListener("open-panel", (event) => open(panels.indexOf(event.target)));
  // A link to the address that the page already has gives no hashchange.
  document.addEventListener("click", (event) => {
    if (event.target.closest("a")?.hash === location.hash) followLink();
  });
  addEventListener("hashchange", followLink);
  if (panels.length > 1) {
    deck.prepend(element("div", { className: "tools" }, deck.dataset.label, choice, back, forward));
  }
  open(0);
  followLink();
}

document.querySelectorAll(".deck").forEach(makeDeck);
