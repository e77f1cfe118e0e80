// One photograph at a time, by keyboard or by touch.
const viewer = document.getElementById("viewer");
const picture = viewer.querySelector(".picture");
let queue = [];
let current;

function openViewer(photographs, first) {
  queue = photographs;
  show(first);
  viewer.showModal();
}

function show(photograph) {
  if (photograph !== current) viewer.classList.remove("enlarged");
  current = photograph;
  fill(viewer, current);
  const decided = queue.filter(({ hash }) => decisions.has(hash)).length;
  document.getElementById("position").textContent = `${queue.indexOf(current) + 1} of ${queue.length} · ${decided} decided`;
  viewer.querySelector("[data-action=withdraw]").hidden = !current.corrected;
}

const step = (by) => show(queue[queue.indexOf(current) + by] ?? current);

function decideAndGoOn(...decision) {
  decide(current, ...decision);
  step(1);
}

const actions = {
  accept() {
    // After a click, it is the click that is accepted.
    if (decisions.get(current.hash)?.kind === "moved") step(1);
    else decideAndGoOn("accepted", current.disc, current.radius);
  },
  noDisc: () => decideAndGoOn("noDisc"),
  withdraw: () => current.corrected && decideAndGoOn("withdrawn"),
  next: () => step(1),
  previous: () => step(-1),
  undo() {
    const photograph = undoDecision();
    if (photograph && !queue.includes(photograph)) queue = Object.values(report.lots).find((lot) => lot.includes(photograph));
    if (photograph) show(photograph);
  },
  enlarge() {
    const disc = decisions.get(current.hash)?.disc ?? current.disc;
    const centre = disc ? toPicture(current.frame, disc) : [SIDE / 2, SIDE / 2];
    // Scaling by 3 about this point brings the disc to the middle, as far as the picture's edges allow.
    picture.style.transformOrigin = centre.map((at) => `${Math.min(Math.max(150 * at / SIDE - 25, 0), 100)}%`).join(" ");
    viewer.classList.toggle("enlarged");
  },
  brighten: () => viewer.classList.toggle("brightened"),
  marks: () => viewer.classList.toggle("unmarked"),
  save: saveCorrections,
  close: () => viewer.close(),
};
const KEYS = { a: "accept", n: "noDisc", w: "withdraw", arrowright: "next", arrowleft: "previous", u: "undo", z: "enlarge", b: "brighten", h: "marks", s: "save" };

picture.addEventListener("click", (event) => {
  const box = picture.getBoundingClientRect();
  const [x, y] = toOriginal(current.frame, [((event.clientX - box.left) / box.width) * SIDE, ((event.clientY - box.top) / box.height) * SIDE]);
  if (x < -0.5 || y < -0.5 || x > current.frame.width || y > current.frame.height) return;
  decide(current, "moved", [x, y]);
  show(current);
});
viewer.addEventListener("click", (event) => actions[event.target.closest("[data-action]")?.dataset.action]?.());
addEventListener("keydown", (event) => {
  const action = KEYS[event.key.toLowerCase()];
  // A key held down may page through the queue, but must not decide it.
  if (!viewer.open || !action || event.altKey || (event.repeat && !event.key.startsWith("Arrow"))) return;
  if (!event.ctrlKey && !event.metaKey) actions[action]();
  else if (action === "enlarge") actions.undo();
  else return;
  event.preventDefault();
});
