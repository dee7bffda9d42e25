const POINTER_REACH = 14;
const ARROW_STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };
const MOST_KEY_STOPS = 200;

// Name the spot under the pointer, or the one reached by the arrow keys, and follow it when chosen.
// `spots()` gives {x, y, text, follow, stop}: x and y are shares of the canvas from its top left.
function makeExplorable(canvas, spots) {
  const ring = element("span", { className: "ring", hidden: true });
  const tip = element("span", { className: "tip", role: "status", hidden: true });
  let current = null;

  function point(spot) {
    current = spot;
    ring.hidden = tip.hidden = !spot;
    canvas.style.cursor = spot?.follow ? "pointer" : "";
    if (!spot) return;
    for (const mark of [ring, tip]) {
      Object.assign(mark.style, { left: `${100 * spot.x}%`, top: `${100 * spot.y}%` });
    }
    tip.classList.toggle("leftward", spot.x > 0.6);
    tip.textContent = spot.text;
  }

  function nearest(event) {
    const box = canvas.getBoundingClientRect();
    let [best, least] = [null, POINTER_REACH];
    for (const spot of spots()) {
      const away = Math.hypot(
        box.left + spot.x * box.width - event.clientX,
        box.top + spot.y * box.height - event.clientY,
      );
      if (away < least) [best, least] = [spot, away];
    }
    return best;
  }

  canvas.append(ring, tip);
  Object.assign(canvas, {
    tabIndex: 0,
    role: "group",
    ariaLabel: "Figure. The arrow keys name its main points, and Enter opens one.",
    onpointermove: (event) => point(nearest(event)),
    onpointerleave: (event) => event.pointerType === "mouse" && point(null),
    onblur: () => point(null),
    onclick(event) {
      if (!event.target.isConnected || event.target.closest("[role=button], .edge")) return;
      point(nearest(event));
      current?.follow?.();
    },
    onkeydown(event) {
      if (event.target !== canvas || event.altKey) return;
      if (event.key === "Enter") current?.follow?.();
      if (event.key === "Escape") point(null);
      const step = ARROW_STEPS[event.key];
      if (!step) return;
      event.preventDefault();
      const stops = spots().filter((spot) => spot.stop).slice(0, MOST_KEY_STOPS);
      const first = stops[0];
      stops.sort((a, b) => a.x - b.x);
      const at = stops.indexOf(current);
      point(at < 0 ? first : stops.at((at + step) % stops.length));
    },
  });
}

for (const data of document.querySelectorAll("script.spots")) {
  const spots = JSON.parse(data.textContent).map(([x, y, text, stop, target]) => ({
    x,
    y,
    text,
    stop,
    follow: target ? () => goTo(target) : null,
  }));
  makeExplorable(data.parentNode, () => spots);
}
