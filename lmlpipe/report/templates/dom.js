"use strict";

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function button(text, onclick) {
  return element("button", { type: "button", onclick }, text);
}

// Call `arrive` with the element that the address names, now and whenever a link leads to one.
function onArrival(arrive) {
  const follow = () => {
    const target = document.getElementById(location.hash.slice(1));
    if (target) arrive(target);
  };
  // A link to the address that the page already has gives no hashchange.
  document.addEventListener("click", (event) => event.target.closest("a")?.href === location.href && follow());
  addEventListener("hashchange", follow);
  addEventListener("DOMContentLoaded", follow);
}

// As a click on a link, so that Back returns, and the same anchor can be followed twice.
function goTo(anchor) {
  const link = document.body.appendChild(element("a", { href: anchor }));
  link.click();
  link.remove();
}
