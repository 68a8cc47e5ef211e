// The search, the choice of models and the order, which `picked` applies to every section.

const TYPING_PAUSE = 150;
let typing;

const isPicking = () => Boolean(picks.q || picks.models);
const showAll = (at) => h("a", { href: href({ ...at, q: "", models: "" }) }, "Show all");

// The models from the best to the worst: on the whole, or in the category that `sort` names.
function ranking(board, figures, sort) {
  if (!sort?.startsWith("in:")) return board.models;
  const value = (row) => board.main.of(row).value;
  return board.within(figures.categories)
    .filter((row) => `in:${row.category}` === sort && value(row) != null)
    .sort((a, b) => value(b) - value(a)).map((row) => row.model);
}

// Typing and ticking change the link, but add no steps for Back to go through.
function repick(changes) {
  history.replaceState(history.state, "", href({ ...route(), ...changes }));
  show();
}

function picker(at, board, figures) {
  const names = distinct(board.rows.map((row) => row.model)).sort(byName);
  if (names.length < 3 && !isPicking()) return null;
  const chosen = chosenModels();
  const search = ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => target.isConnected && repick({ q: target.value }), TYPING_PAUSE);
  };
  const box = (name) => {
    const onchange = ({ target }) => {
      const others = chosenModels().filter((each) => each !== name);
      repick({ models: modelsField(target.checked ? [...others, name] : others) });
    };
    return h("label", h("input", { type: "checkbox", checked: chosen.includes(name), onchange }), name);
  };
  const categories = distinct(board.within(figures.categories).map((row) => row.category));
  const orders = [["", "Best first"], ["worst", "Worst first"], ["name", "By name"],
    ...(categories.length > 1 ? categories : []).map((each) => [`in:${each}`, `Best in ${each}`])];
  return h(".picker",
    h("input", { id: "search", type: "search", value: picks.q, oninput: search,
      placeholder: "Search models", "aria-label": "Search models" }),
    h("details.chooser", h("summary", chosen.length ? `${chosen.length} chosen` : "Choose models"),
      h("div", names.map(box))),
    choice("Sort", orders, picks.sort, (sort) => repick({ sort })),
    h("span.note", { "aria-live": "polite" },
      isPicking() ? [`${outOf(pickedNames(names).length, names.length)} models · `, showAll(at)]
        : counted(names.length, "model")));
}

function closeChooser({ key: pressed, target }) {
  const chooser = document.querySelector(".chooser[open]");
  if (!chooser || (chooser.contains(target) && pressed !== "Escape")) return;
  if (chooser.contains(target)) chooser.firstChild.focus();
  chooser.open = false;
}
for (const name of ["pointerdown", "keyup"]) addEventListener(name, closeChooser);
