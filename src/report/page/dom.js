// Building elements. A string always becomes a text node, so nothing in a result can become markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child) element.append(child);
  }
  return element;
}

/** html("p.note.wide", {title}, children...). An attribute that is a function listens to that event. */
export function html(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return filled(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function refill(element, ...children) {
  element.replaceChildren();
  filled(element, {}, children);
}

/** Shows `textAt(x, y)`, in the element's pixels, beside the pointer. */
export function withTooltip(element, textAt) {
  const tooltip = () => document.getElementById("tooltip");
  element.addEventListener("pointerleave", () => tooltip().hidden = true);
  element.addEventListener("pointermove", (event) => {
    const box = element.getBoundingClientRect(), tip = tooltip();
    tip.textContent = textAt(event.clientX - box.left, event.clientY - box.top) ?? "";
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.max(0, event.clientY - tip.offsetHeight - 10)}px`;
  });
  return element;
}
