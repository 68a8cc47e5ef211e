// Blind voting. The server keeps the names until the vote is cast.

async function votingPage() {
  const ballot = await ask("ballot", {});
  const title = h("h1", "Which answer is better?");
  if (!ballot.id) return [title, note("No pair of answers is left for you to vote on.")];
  const bar = h(".ballot", { role: "status" });
  const next = () => show({ moved: true });
  const skip = () => ask("skip", { id: ballot.id })
    .then(next, (error) => bar.append(warning(error.message)));

  async function cast(choice) {
    try {
      const { first, second, shown, waiting } = await ask("vote", { id: ballot.id, choice });
      const onward = h("button.primary", { onclick: next }, "Next pair");
      bar.replaceChildren(
        h("p", "A was ", h("strong", first), ", and B was ", h("strong", second), ". ",
          waiting ? "Your vote is saved, and goes in once the database is free. " : "Stored. ",
          h("a", { href: caseHref(shown) }, "What did the judge say?")),
        onward);
      onward.focus();
    } catch (error) {
      bar.append(warning(error.message));
    }
  }
  const button = (choice, text) => h("button.primary", { onclick: () => cast(choice) }, text);
  bar.append(button("first", "A is better"), button("tie", "Tie"), button("second", "B is better"),
    h("button", { onclick: skip }, "Skip"));
  const sides = ballot.answers.map((answers, n) => ({ name: `Assistant ${"AB"[n]}`, answers }));
  return [
    h("p.eyebrow", `Voting as ${ballot.voter} · ${counted(ballot.cast, "vote")} so far`),
    title,
    note(`Judge the answers to turn ${ballot.turn}. The names are hidden and the order is random.`),
    conversation(ballot.question, sides, ballot.turn),
    bar,
  ];
}
