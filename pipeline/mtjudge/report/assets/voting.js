// Blind voting. The server keeps the names until the vote is cast.

const CHOICES = new Map([["first", "A is better"], ["tie", "Tie"], ["second", "B is better"]]);

function voteOutcome({ choice, waiting, first, second, shown }, withdraw) {
  const saved = waiting ? "It is saved, and goes in once the database is free." : "Stored.";
  return [
    choice === "skip"
      ? h("p", "Your vote is taken back, and counts as a skip. ", waiting && saved)
      : h("p", "You chose ", h("strong", CHOICES.get(choice)), `. ${saved} `,
        h("button.quiet", { onclick: withdraw }, "Take it back")),
    h("p", "A was ", h("strong", first), ", and B was ", h("strong", second), ". ",
      h("a", { href: caseHref(shown) }, "What did the judge say?")),
  ];
}

function ballotBar(ballot) {
  const { id } = ballot;
  const others = ballot.cast - CHOICES.has(ballot.outcome.choice);
  // `outcome` is what the server holds, and `wanted` the last choice that was clicked.
  let { outcome } = ballot;
  let [wanted, isBusy, isOpen] = [outcome.choice, false, !outcome.shown];
  const status = h("div", { role: "status" });
  const count = h("small");
  const buttons = [...CHOICES].map(([value, text]) =>
    h("button", { value, onclick: () => choose(value) }, text));
  const onward = h("button", { onclick: () => work("Drawing the next pair…", next) });

  function draw(...said) {
    const withdraw = () => work("Taking it back…", async () => {
      outcome = await ask("withdraw", { id });
    });
    if (!isBusy && outcome.shown) said.unshift(voteOutcome(outcome, withdraw));
    status.replaceChildren(...present(said));
    const cast = counted(others + CHOICES.has(outcome.choice), "vote");
    count.textContent = `Turn ${ballot.turn} · voting as ${ballot.voter} · ${cast} so far`;
    for (const button of buttons) {
      button.setAttribute("aria-pressed", button.value === wanted);
      button.disabled = !isOpen;
    }
    onward.textContent = outcome.choice ? "Next pair" : "Skip";
    onward.classList.toggle("primary", Boolean(outcome.shown));
    onward.disabled = isBusy;
  }

  async function work(doing, job) {
    [isBusy, isOpen] = [true, job === save];
    draw(h("p", doing));
    const failure = await job().catch((error) => warning(error.message));
    [wanted, isBusy, isOpen] = [outcome.choice, false, !outcome.shown];
    draw(failure);
    if (outcome.shown) onward.focus({ preventScroll: true });
  }

  // The names are asked for only once the last choice is saved, so until then it can be changed.
  async function save() {
    while (outcome.choice !== wanted && !outcome.shown) {
      outcome = await ask("vote", { id, choice: wanted, reveal: false });
    }
    isOpen = false;
    draw(h("p", "Saved."));
    outcome = await ask("vote", { id, choice: wanted });
  }

  function choose(choice) {
    wanted = choice;
    const doing = `Saving “${CHOICES.get(choice)}”…`;
    if (isBusy) draw(h("p", doing));
    else work(doing, save);
  }

  async function next() {
    if (!outcome.choice) await ask("skip", { id });
    sessionStorage.removeItem("ballot");
    await show({ moved: true });
  }

  draw();
  return h(".ballot", status, h(".options", buttons, onward), count);
}

// The tab keeps its ballot until the voter moves on, so that a reload is not a skip that is lost.
async function votingPage() {
  const ballot = await ask("ballot", { id: sessionStorage.ballot });
  const title = h("h1", "Which answer is better?");
  if (!ballot.id) {
    return [title, note("No pair of answers is left for you to vote on. ",
      `You have cast ${counted(ballot.cast, "vote")} as ${ballot.voter}.`)];
  }
  sessionStorage.ballot = ballot.id;
  const sides = ballot.answers.map((answers, n) => ({ name: `Assistant ${"AB"[n]}`, answers }));
  const turns = conversation(ballot.question, sides, ballot.turn);
  const judged = [...turns.querySelectorAll(".asked")].at(-1);
  judged.classList.add("judged");
  judged.querySelector("h3").append(badge("judge the answers to this", "good"));
  // This runs once the page is in place, and so overrules the position that a link was left at.
  requestAnimationFrame(() => {
    if (!judged.isConnected) return;
    scrollTo(0, 0);
    if (ballot.turn > 1) judged.scrollIntoView();
  });
  return [
    title,
    note(`Judge the answers to turn ${ballot.turn}. The names are hidden and the order is random.`,
      ballot.disputed.length > 0 && ` ${ballot.disputed.join(" and ")} differ on these pairs, ` +
        "so votes on them compare the two, and correct no win rate."),
    turns,
    ballotBar(ballot),
  ];
}
