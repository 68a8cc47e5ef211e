// One conversation, or two side by side, and what was said of them.

// Only a voter is sent the file. A report gets passed on, and must stay small.
function imageOrNote({ url, media_type, width, height, digest }) {
  const kind = media_type.replace("image/", "").toUpperCase();
  const label = `${kind}, ${width} x ${height}, ${digest.slice(0, 12)}`;
  return url ? h("img", { src: url, alt: label }) : note(`With an image: ${label}.`);
}

// `sides` are {name, answers by turn}. Later turns are left out: the judge did not see them.
function conversation(question, sides, lastTurn) {
  const reply = (turn) => ({ name, answers }) => {
    const answer = answers?.[turn];
    const absent = answer
      ? `No answer: ${distinct(present([answer.status, answer.cause])).join(", ")}.`
      : "This answer is not stored.";
    return h("article.said",
      h("h3", name, answer?.truncated && badge("cut off", "bad"),
        answer?.refused && badge("refused", "bad")),
      (answer?.trace ?? []).map(([title, text]) => folded(title, h("pre", text))),
      answer?.html != null ? prose(answer.html) : note(absent));
  };
  const exchange = (turn) => {
    const fixedReply = turn < lastTurn && question.history[turn - 1];
    const asked = question.turns[turn - 1];
    const reference = question.reference[turn - 1];
    return [
      h("article.asked", h("h3", `User, turn ${turn}`),
        asked ? prose(asked) : note("This question's text is not stored."),
        question.images.filter((image) => image.turn === turn).map(imageOrNote)),
      fixedReply
        ? h("article.said", h("h3", "Given reply"), prose(fixedReply))
        : h(".sides", sides.map(reply(turn))),
      reference && turn === lastTurn ? folded("Reference answer", prose(reference)) : null,
    ];
  };
  return h(".conversation",
    question.system && folded("System prompt", prose(question.system)),
    question.context.map((text, n) => folded(`Document ${n + 1}`, prose(text))),
    Array.from({ length: lastTurn }, (_, n) => exchange(n + 1)));
}

function winnerOf(outcome, { model, opponent }) {
  return { model_a: `${model} wins`, model_b: `${opponent} wins`, tie: "tie" }[outcome];
}

const failureBadge = (...why) => badge(distinct(present(["failed", why])).join(" · "), "bad");

function opinionBadge({ kind, status, cause, score, winner, weight }, shown) {
  if (status !== "ok") return failureBadge(status, cause);
  const said = kind === "grade" ? `score ${score}` : winnerOf(winner, shown);
  return badge(said + (weight > 1 ? ", strongly" : ""), "good");
}

function opinionCard(opinion, shown) {
  const { position_order: order, html } = opinion;
  const names = [shown.model, shown.opponent];
  const [first, second] = order === "ba" ? names.reverse() : names;
  return h("article.opinion",
    h("h3", opinion.judge, opinionBadge(opinion, shown)),
    order && note(`Shown first, as A: ${first}. Second, as B: ${second}.`),
    html ? prose(html) : note("No reasoning is stored."));
}

function showCommand({ bench, question_id, model, opponent }) {
  const quoted = (word) =>
    (/^[\w@.:/-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  const words = present([question_id, model, opponent, "--bench", bench]).map(quoted);
  return h("code", `mtjudge show ${words.join(" ")}`);
}

// `models` may be empty, which stands for all of them.
function firstSampleNote(bench, models) {
  const counts = loaded.figures.repeated
    .filter((row) => row.bench === bench && (!models.length || models.includes(row.model)))
    .map((row) => row.samples);
  return counts.length > 0 && warning(
    `Only sample 1 is shown, of up to ${Math.max(...counts)}. The figures rest on all of them, and `,
    h("code", "mtjudge show"), " prints the others.");
}

async function casePage(shown) {
  const { bench, question_id, model, opponent, judge } = shown;
  if (!(bench && question_id && shown.turn && model)) throw new Error("This link is cut short.");
  const { questions, answers, opinions } = await loadTranscripts(shown);
  const said = opinions[caseKey(shown)];
  const question = questions[key(bench, question_id)];
  const models = present([model, opponent]);
  const title = [
    h("p.eyebrow", `${bench} · question ${question_id} · turn ${shown.turn}`),
    h("h1", models.join(" against ")),
    h("p", toEvidence(shown, { model, opponent }, `All results of ${models.join(" against ")}`)),
  ];
  if (!said || !question) {
    if (served) return [title, warning("The database has no such question.")];
    return [title, warning("This transcript was left out to keep the file small. See it with ",
      h("code", "mtjudge serve"), " or ", showCommand(shown), ".")];
  }
  const sides = models.map((name) => ({ name, answers: answers[key(bench, question_id, name)] }));
  const votes = said.filter((each) => each.kind === "vote");
  const judged = said.filter((each) => each.kind !== "vote");
  const judges = distinct(judged.map((each) => each.judge))
    .sort((a, b) => (b === judge) - (a === judge));
  const by = (name) => judged.filter((each) => each.judge === name);
  const reasoning = h("h2", opponent && by(judges[0]).length > 1
    ? "The reasoning, in both orders" : "The reasoning");
  return [
    title,
    firstSampleNote(bench, models),
    judged.length > 0 && h(".who", h("strong", judges[0]),
      by(judges[0]).map((each) => opinionBadge(each, shown)),
      h("button.quiet", { onclick: () => reasoning.scrollIntoView() }, "Why? ↓")),
    conversation(question, sides, Math.min(Number(shown.turn), 1000)),
    judged.length > 0 && reasoning,
    judges.map((name) => h(".sides", by(name).map((each) => opinionCard(each, shown)))),
    votes.length > 0 && [h("h2", "Votes"),
      h("ul", votes.map((vote) => h("li", `${vote.judge}: ${winnerOf(vote.winner, shown)}`)))],
    note("For the judge's exact prompt: ", showCommand(shown)),
  ];
}
