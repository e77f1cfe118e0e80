// The tabs, their cards and their filters.
const SIDE = 512;
const DECISION_TEXT = { accepted: "✓ Accepted", moved: "✎ Centre corrected", noDisc: "∅ Marked as no disc", withdrawn: "↩ Withdrawn" };
const cards = new Map();

// The picture's edges are at 0 and SIDE, while original pixels have their centres at whole numbers.
const toPicture = ({ left, top, scale }, [x, y]) => [(x + 0.5 - left) / scale, (y + 0.5 - top) / scale];
const toOriginal = ({ left, top, scale }, [x, y]) => [left + x * scale - 0.5, top + y * scale - 0.5];

function shape(name, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

function landmarks({ frame, disc, radius, fovea }, decision) {
  const r = radius ? radius / frame.scale : SIDE / 13;
  const circles = (centre, kind) => {
    const [cx, cy] = toPicture(frame, centre);
    return [shape("circle", { cx, cy, r, class: kind }), shape("circle", { cx, cy, r: 0.8, class: `${kind} dot` })];
  };
  const overruled = decision && decision.kind !== "accepted";
  return [
    ...(disc ? circles(disc, overruled ? "overruled" : "answer") : []),
    ...(fovea ? [shape("path", { d: `M${toPicture(frame, fovea)}m-9 0h18m-9 -9v18`, class: "answer" })] : []),
    ...(decision?.kind === "moved" ? circles(decision.disc, "correction") : []),
  ];
}

// Fills a card or the viewer. Names only ever become text nodes.
function fill(element, photograph) {
  const decision = decisions.get(photograph.hash);
  const part = (selector) => element.querySelector(selector);
  const sureness = photograph.confidence === null ? null : `confidence ${(Math.floor(photograph.confidence * 100 + 1e-6) / 100).toFixed(2)}`;
  part("img").src = `pictures/${photograph.hash}.jpg`;
  part("svg").replaceChildren(...landmarks(photograph, decision));
  part(".path").textContent = part(".path").title = photograph.path;
  part(".badge").className = `badge ${photograph.status}`;
  part(".badge").textContent = `${marks[photograph.status]} ${photograph.status.replace("_", " ")}`;
  part(".confidence").textContent = photograph.corrected ? "corrected" : sureness;
  part(".reason").textContent = photograph.reason ?? (photograph.eye && `${photograph.eye} eye`);
  part(".decision").textContent = DECISION_TEXT[decision?.kind];
}

function redraw(photograph) {
  fill(cards.get(photograph), photograph);
  showTally();
}

function setUpTab(section) {
  const form = section.querySelector("form");
  if (!form) return;
  const entries = section.querySelector(".entries");
  const photographs = report.lots[section.dataset.tab] ?? [];
  const matching = () => photographs.filter((photograph) => !cards.get(photograph).hidden);
  for (const photograph of photographs) {
    const card = document.getElementById("card").content.firstElementChild.cloneNode(true);
    card.addEventListener("click", () => openViewer(matching(), photograph));
    cards.set(photograph, entries.appendChild(card));
    fill(card, photograph);
  }
  const plain = (text) => text.normalize().toLowerCase();
  function filter() {
    const { search, reason, undecided, matches } = form.elements;
    for (const entry of entries.children) {
      const text = (selector) => entry.querySelector(selector).textContent;
      entry.hidden =
        !plain(text(".path")).includes(plain(search.value.trim())) ||
        (reason.value !== "" && text(".reason") !== reason.value) ||
        Boolean(undecided?.checked && text(".decision"));
    }
    matches.value = `${entries.querySelectorAll(":scope > :not([hidden])").length} shown`;
  }
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  document.getElementById("viewer").addEventListener("close", filter);
  form.elements.start?.addEventListener("click", () => {
    const queue = matching();
    if (queue.length) openViewer(queue, queue.find(({ hash }) => !decisions.has(hash)) ?? queue[0]);
  });
  filter();
}

function showTab() {
  const sections = [...document.querySelectorAll("[data-tab]")];
  const current = sections.find((section) => `#${section.dataset.tab}` === location.hash) ?? sections[0];
  for (const section of sections) section.hidden = section !== current;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${current.dataset.tab}` ? "page" : null;
}

document.querySelectorAll("[data-tab]").forEach(setUpTab);
addEventListener("hashchange", showTab);
showTab();
