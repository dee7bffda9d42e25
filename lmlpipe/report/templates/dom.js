"use strict";

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function button(text, onclick) {
  return element("button", { type: "button", onclick }, text);
}

// As a click on a link, so that Back returns, and the same anchor can be followed twice.
function goTo(anchor) {
  const link = document.body.appendChild(element("a", { href: anchor }));
  link.click();
  link.remove();
}
