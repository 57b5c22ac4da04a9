"use strict";

const PAPER_WIDTH = 660; // in pixels; a wider chart would be printed with tiny text
const PHONE_WIDTH = 520;

async function draw(figure) {
  const holder = figure.querySelector(".chart");
  const spec = JSON.parse(figure.querySelector("script").textContent);
  const isFluid = figure.classList.contains("fluid");
  if (isFluid) {
    Object.assign(spec, { width: holder.clientWidth, autosize: { type: "fit-x", contains: "padding" } });
    if (spec.height > 250) spec.height = Math.max(spec.height, spec.width / 3); // a wide curve should not lie flat
  }
  for (const part of [spec, ...(spec.concat ?? [])]) {
    if (part.concat) part.columns = Math.min(part.columns, Math.ceil(innerWidth / 420));
  }
  if (innerWidth < PHONE_WIDTH) spec.config.legend.layout = { top: { direction: "vertical", margin: 2 } };
  const { view } = await vegaEmbed(holder, spec, { renderer: "svg", actions: false, patch: (vega) => narrowed(seeThrough(vega)) });
  for (const side of ["width", "height"]) holder.style.setProperty(`--${side}`, holder.querySelector("svg").getAttribute(side));
  if (isFluid) {
    const fit = (most) => view.width(Math.min(holder.clientWidth, most)).runAsync();
    new ResizeObserver(() => fit(Infinity)).observe(holder);
    addEventListener("beforeprint", () => fit(PAPER_WIDTH));
    addEventListener("afterprint", () => fit(Infinity));
  }
  for (const button of figure.querySelectorAll(".save button")) {
    button.onclick = () => save(view, spec, figure, button.textContent.toLowerCase());
  }
  if (figure.classList.contains("replay")) replay(view, figure);
}

// A mark with no tooltip, such as an arrow, lets the pointer through to the cell under it.
function seeThrough(group) {
  for (const mark of group.marks ?? []) {
    if (mark.type === "group") seeThrough(mark);
    else if (!mark.encode?.update?.tooltip) mark.interactive = false;
  }
  return group;
}

// A phone has room for only one column of long names.
function narrowed(vega) {
  for (const legend of vega.legends ?? []) if (innerWidth < PHONE_WIDTH && legend.orient === "bottom") legend.columns = 1;
  return vega;
}

// The page has a chart's title and caption outside it, so a picture is drawn afresh with them.
async function save(shown, spec, figure, format) {
  const title = JSON.parse(figure.querySelector(".chart").dataset.heading);
  const { view, finalize } = await vegaEmbed(document.createElement("div"), { ...spec, title, autosize: "pad" });
  if (figure.classList.contains("replay")) await view.signal("frame", shown.signal("frame")).runAsync();
  const href = await view.toImageURL(format, format === "png" ? 2 : 1);
  finalize();
  Object.assign(document.createElement("a"), { href, download: `${figure.id.replace("chart-", "")}.${format}` }).click();
}

// Vega works out a tooltip only when the pointer moves. A finger does not move, and nor does a resting mouse while a
// replay changes under it, so then we report a move to where the pointer already is.
let pointer = null, pointedAt = null;

function hideTooltip() {
  pointedAt?.dispatchEvent(new PointerEvent("pointerout", { bubbles: true }));
  document.getElementById("vg-tooltip-element")?.classList.remove("visible");
}

function refreshTooltip() {
  hideTooltip();
  pointedAt = pointer && document.elementFromPoint(pointer.clientX, pointer.clientY);
  for (const type of ["pointerover", "pointermove"]) pointedAt?.dispatchEvent(new PointerEvent(type, { ...pointer, bubbles: true }));
}

function follow({ clientX, clientY }) {
  pointer = { clientX, clientY };
}

addEventListener("pointermove", (event) => {
  follow(event);
  // A tooltip that has no room on the right is put on the left, even where it has none there either.
  const tip = document.getElementById("vg-tooltip-element");
  for (const side of ["left", "top"]) if (parseFloat(tip?.style[side]) < 0) tip.style[side] = "0";
});
addEventListener("click", (event) => {
  if (event.detail === 0) return; // a key has pressed a button
  follow(event);
  refreshTooltip();
});
addEventListener("pointercancel", hideTooltip); // a finger has begun to scroll
document.documentElement.addEventListener("mouseleave", () => (pointer = null));

function replay(view, figure) {
  const controls = figure.querySelector(".controls");
  const steps = JSON.parse(controls.dataset.steps), last = steps.length - 1;
  const [button, slider, output, speed] = controls.querySelectorAll(".play, input, output, select");
  let timer = null;

  function show(frame) {
    slider.value = frame;
    output.value = `step ${steps[frame].toLocaleString("en")}`;
    view.signal("frame", frame).runAsync().then(refreshTooltip);
  }
  function pause() {
    clearTimeout(timer);
    timer = null;
    button.textContent = "Play";
  }
  function play(frame) {
    button.textContent = "Pause";
    // A slow machine skips frames, and keeps the pace.
    const shownAt = performance.now();
    const due = () => Math.max(Math.round(((performance.now() - shownAt) * speed.value) / 1000), 1);
    timer = setTimeout(() => play(Math.min(frame + due(), last)), 1000 / speed.value);
    show(frame);
    if (frame === last) pause();
  }
  function jump(frame) {
    pause();
    show(Math.min(Math.max(frame, 0), last));
  }

  button.onclick = () => (timer === null ? play(slider.valueAsNumber % last) : pause());
  slider.oninput = () => jump(slider.valueAsNumber);
  for (const each of controls.querySelectorAll("[data-by]")) {
    each.onclick = () => jump(slider.valueAsNumber + Number(each.dataset.by));
  }
  figure.onkeydown = (event) => {
    if (event.target === speed || event.altKey || event.ctrlKey || event.metaKey) return;
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (by) jump(slider.valueAsNumber + by);
    else if (event.key === " " && event.target.tagName !== "BUTTON") button.onclick();
    else return;
    event.preventDefault();
  };
  for (const step of JSON.parse(controls.dataset.marks)) {
    const frame = steps.indexOf(step);
    const mark = Object.assign(document.createElement("button"), { textContent: "▼", title: "The world changes" });
    mark.style.setProperty("--along", frame / last);
    mark.onclick = () => {
      jump(frame);
      slider.focus();
    };
    slider.after(mark);
  }
  show(view.signal("frame"));
}

Promise.all([...document.querySelectorAll("figure")].map(draw)).then(() => (document.body.dataset.drawn = ""));
