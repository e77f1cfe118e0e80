// What the reviewer has decided, in original pixels. Each decision has its own key in the browser's
// storage, so that two open tabs cannot overwrite each other's work.
const decisions = new Map();
const undoable = [];
const shown = new Map(Object.values(report.lots).flat().map((photograph) => [photograph.hash, photograph]));
const KEY = `odscreen:${report.store}:`;

function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    document.getElementById("no-storage").hidden = false;
  }
}

function keep(hash, decision) {
  if (decision) decisions.set(hash, decision);
  else decisions.delete(hash);
  withStorage((storage) => (decision ? storage.setItem(KEY + hash, JSON.stringify(decision)) : storage.removeItem(KEY + hash)));
}

function recall() {
  decisions.clear();
  withStorage((storage) => {
    for (const key of Object.keys(storage).filter((key) => key.startsWith(KEY))) {
      const hash = key.slice(KEY.length);
      const decision = JSON.parse(storage.getItem(key));
      // Once saved, a decision is the file's. A later report must not bring back one that was since changed or withdrawn.
      if (!decision.savedIn || decision.savedIn === report.written) decisions.set(hash, decision);
      else if (decision.savedIn < report.written) storage.removeItem(key);
    }
  });
}

function decide(photograph, kind, disc = null, radius = null) {
  undoable.push([photograph, decisions.get(photograph.hash)]);
  keep(photograph.hash, { kind, disc, radius, cell: photograph.cell });
  redraw(photograph);
}

function undoDecision() {
  const [photograph, before] = undoable.pop() ?? [];
  if (photograph) {
    keep(photograph.hash, before && { ...before, savedIn: undefined });
    redraw(photograph);
  }
  return photograph;
}

function saveCorrections() {
  if (!decisions.size) return;
  const lines = ["path,disc_x,disc_y,disc_radius,disc_visible,withdraw,hash"];
  for (const [hash, decision] of decisions) {
    const numbers = [...(decision.disc ?? [null, null]), decision.radius].map((value) => value?.toFixed(2) ?? "");
    const answers = decision.kind === "withdrawn" ? ["", "yes"] : [decision.disc ? "yes" : "no", ""];
    lines.push([`"${decision.cell.replaceAll('"', '""')}"`, ...numbers, ...answers, hash].join(","));
    keep(hash, { ...decision, savedIn: report.written });
  }
  const file = new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "corrections.csv" }).click();
  document.getElementById("next-step").hidden = false;
  showTally();
}

function showTally() {
  const unsaved = [...decisions.values()].filter((decision) => !decision.savedIn).length;
  const state = unsaved ? `${unsaved} not saved` : "all saved";
  document.getElementById("tally").textContent = decisions.size ? `${decisions.size} decided, ${state}` : "";
  document.getElementById("save").disabled = !decisions.size;
}

recall();
showTally();
document.getElementById("save").addEventListener("click", saveCorrections);
addEventListener("storage", () => {
  recall();
  shown.forEach(redraw);
});
