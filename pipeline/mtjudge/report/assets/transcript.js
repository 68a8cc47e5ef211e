// One conversation, or several side by side, and what was said of them.

// A grade in the lowest part of its scale stands out, unless a pass mark decides.
const LOW_SHARE = 0.4, HIGH_SHARE = 0.7;

// Only a voter is sent the file itself. A report must stay small, so it has a small copy.
function imageOrNote({ url, small, media_type, width, height, digest }) {
  const kind = media_type.replace("image/", "").toUpperCase();
  const label = `${kind}, ${width} x ${height}, ${digest.slice(0, 12)}`;
  if (url) return h("img", { src: url, alt: label });
  return small
    ? [h("img", { src: small, alt: label }), h("small", `A small copy of the image: ${label}.`)]
    : note(`With an image that is left out here: ${label}.`);
}

function traceStep([title, text]) {
  const isShort = text.length <= 160 && !text.includes("\n");
  const heading = [h("b", title), " ", h("code", isShort ? text : `${text.slice(0, 80)}…`)];
  return isShort ? h("p.step", heading) : h("details.step", h("summary", heading), h("pre", text));
}

// `sides` are {name, answers by turn}. Later turns are left out: the judge did not see them.
function conversation(question, sides, lastTurn) {
  const reply = (turn) => ({ name, answers, grades }) => {
    const answer = answers?.[turn];
    const absent = answer
      ? `No answer: ${distinct(present([answer.status, answer.cause])).join(", ")}.`
      : "This answer is not stored.";
    return h("article.said",
      h("h3", name, turn === lastTurn && grades, answer?.truncated && badge("cut off", "bad"),
        answer?.refused && badge("refused", "bad")),
      answer?.trace?.map(traceStep),
      answer?.html != null ? prose(answer.html) : note(absent),
      answer?.text ? h(".aside", folded("As the judge saw it", h("pre", answer.text))) : null);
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
        : sideBySide(sides.map(reply(turn))),
      reference && turn === lastTurn ? folded("Reference answer", prose(reference)) : null,
    ];
  };
  return h(".conversation",
    question.system && folded("System prompt", prose(question.system)),
    question.context.map((text, n) => folded(`Document ${n + 1}`, prose(text))),
    Array.from({ length: lastTurn }, (_, n) => exchange(n + 1)));
}

const sideBySide = (cards) => h(cards.length > 2 ? ".sides.many" : ".sides", cards);

function winnerOf(outcome, { model, opponent }) {
  return { model_a: `${model} wins`, model_b: `${opponent} wins`, tie: "tie" }[outcome];
}

const failureBadge = (...why) => badge(distinct(present(["failed", why])).join(" · "), "bad");

// The words say what the colour does.
function gradeBadge(score, share, passed) {
  const says = `score ${Number(Number(score).toFixed(2))}`;
  if (passed != null) {
    // Of a plain pass or fail, the score says nothing more.
    const more = Number(score) === share && share === Number(passed) ? "" : ` · ${says}`;
    return passed ? badge(`passed${more}`, "good") : badge(`▼ not passed${more}`, "low");
  }
  if (share < LOW_SHARE) return badge(`▼ low ${says}`, "low");
  return badge(says, share >= HIGH_SHARE ? "good" : "plain");
}

function opinionBadge({ kind, status, cause, score, scale, passed, winner, weight }, shown) {
  if (status !== "ok") return failureBadge(status, cause);
  if (kind !== "grade")
    return badge(winnerOf(winner, shown) + (weight > 1 ? ", strongly" : ""), "good");
  return gradeBadge(score, scale && (score - scale[0]) / (scale[1] - scale[0]), passed);
}

const criterionLine = ({ criterion, met, reason }) =>
  h("li", met ? badge("met", "good") : badge("▼ not met", "low"), h("div", h("b", criterion),
    h("p", reason ?? "The judge gave no reason.")));

// A prompt is a list of shared pieces, of which some point to an answer.
function promptOf({ prompt, imported, private: columns }, { pieces, answers }) {
  if (columns) {
    return note(`The judge's prompt and criteria were filled from the row's columns (${columns.join(", ")}), `,
      "which this report leaves out. To admit them: ",
      h("code", `mtjudge report ${columns.map((name) => `--meta ${shellWord(name)}`).join(" ")}`));
  }
  if (!prompt) return imported == null ? null : note("No prompt can be rebuilt for this result.");
  const text = (piece) => (Array.isArray(piece) ? answers[piece[0]][piece[1]].text : piece);
  return folded(imported ? "The judge's prompt, as imported" : "The judge's exact prompt",
    imported && note("This is all that the imported file had. A system prompt is not known."),
    prompt.map(([role, numbers]) => [h("small", role),
      h("pre.prompt", numbers.map((n) => text(pieces[n])).join(""))]));
}

function opinionCard(opinion, shown, texts, hasSamples) {
  const { position_order: order, html, criteria, text } = opinion;
  const names = [shown.model, shown.opponent];
  const [first, second] = order === "ba" ? names.reverse() : names;
  return h("article.opinion",
    h("h3", opinion.judge, hasSamples && badge(`sample ${opinion.sample}`),
      opinionBadge(opinion, shown)),
    order && note(`Shown first, as A: ${first}. Second, as B: ${second}.`),
    criteria ? h("ol.criteria", criteria.map(criterionLine))
      : html ? prose(html) : note("No reasoning is stored."),
    h(".aside", text ? folded("The judge's whole reply", h("pre", text)) : null,
      promptOf(opinion, texts)));
}

const shellWord = (word) =>
  (/^[\w@.:/-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function showCommand({ bench, question_id, model, opponent }) {
  const words = present([question_id, model, opponent, "--bench", bench]).map(shellWord);
  return h("code", `mtjudge show ${words.join(" ")}`);
}

// A file lacks a case either because it had no room, or because there never was one.
async function whyAbsent(shown) {
  const none = "There is no such case. The link may be mistyped, or made for another report.";
  if (served) return warning(none);
  const { rows, total } = await loadResults();
  const isListed = rows.some((row) => row.question_id === shown.question_id &&
    caseKey(row) === caseKey(shown));
  if (!isListed && rows.length === total) return warning(none);
  return warning(isListed
    ? "This transcript was left out to keep the file small. See it with "
    : `This file lists ${outOf(rows.length, total)} results, and no such case. If there is one, see it with `,
  h("code", "mtjudge serve"), " or ", showCommand(shown), ".");
}

// What did not pass comes before the conversation, since that is what the reader came for.
function unmetFirst(judged, hasSamples) {
  const lines = judged.filter((each) => each.passed === false).map((each) => {
    const unmet = each.criteria?.filter(({ met }) => !met);
    return [h("h3", `Not passed by ${each.judge}`, hasSamples && badge(`sample ${each.sample}`)),
      unmet ? h("ol.criteria", unmet.map(criterionLine)) : prose(each.html ?? "")];
  });
  return lines.length > 0 && h("article.unmet", { tabindex: 0 }, lines);
}

// One model's samples stand side by side. A match is between two answers, so it shows one sample.
function sidesOf(shown, said, answers) {
  const { bench, question_id, model, opponent } = shown;
  const of = (name, sample) =>
    answers[key(bench, question_id, name, ...(sample > 1 ? [sample] : []))];
  if (opponent) {
    const { sample_a = 1, sample_b = 1 } = said[0] ?? {};
    return [[model, sample_a], [opponent, sample_b]].map(([name, n]) =>
      ({ name, answers: of(name, n) }));
  }
  const start = key(bench, question_id, model, "");
  const later = Object.keys(answers).filter((each) => each.startsWith(start))
    .map((each) => Number(each.slice(start.length)));
  const samples = distinct([1, ...later, ...said.map((each) => each.sample)]).sort((a, b) => a - b);
  if (samples.length === 1) return [{ name: model, answers: of(model, 1) }];
  const grade = (each) => h("span.by", `${each.judge}: `, opinionBadge(each, shown));
  return samples.map((n) => ({
    name: `Sample ${n}`, answers: of(model, n),
    grades: said.filter((each) => each.sample === n).map(grade),
  }));
}

async function casePage(shown) {
  const { bench, question_id, model, opponent, judge } = shown;
  if (!(bench && question_id && /^\d{1,4}$/.test(shown.turn) && model))
    throw new Error("This link is cut short.");
  const texts = await loadTranscripts(shown);
  const [all, turn] = [texts.opinions[caseKey(shown)], Number(shown.turn)];
  const asked = texts.questions[key(bench, question_id)];
  const models = present([model, opponent]);
  const title = [
    h("p.eyebrow", `${bench} · question ${question_id} · turn ${turn}`),
    h("h1", models.join(" against ")),
    h("p", toEvidence(shown, { model, opponent }, `All results of ${models.join(" against ")}`)),
  ];
  const isAnswered = (name) => texts.answers[key(bench, question_id, name)]?.[turn];
  if (!all || !asked || !(all.length || models.every(isAnswered)))
    return [title, await whyAbsent(shown)];

  const samples = distinct(all.map((each) => each.sample)).sort((a, b) => a - b);
  const sample = samples.find((n) => n === Number(shown.sample)) ?? samples[0];
  const said = opponent ? all.filter((each) => each.sample === sample) : all;
  const sides = sidesOf(shown, said, texts.answers);
  const hasSamples = !opponent && sides.length > 1;
  const votes = said.filter((each) => each.kind === "vote");
  const judged = said.filter((each) => each.kind !== "vote");
  const judges = distinct(judged.map((each) => each.judge))
    .sort((a, b) => (b === judge) - (a === judge));
  const by = (name) => judged.filter((each) => each.judge === name);
  const reasoning = h("h2", { id: "reasoning" }, opponent && by(judges[0]).length > 1
    ? "The reasoning, in both orders" : "The reasoning");
  const images = asked.images.map((image) => ({ ...image, small: texts.images[image.digest] }));
  return [
    title,
    opponent && samples.length > 1 && choice("Sample", samples, sample, (n) => go({ sample: n })),
    judged.length > 0 && h(".who", h("strong", judges[0]),
      by(judges[0]).map((each) => opinionBadge(each, shown)),
      h("button.quiet", { onclick: () => reasoning.scrollIntoView() }, "Why? ↓")),
    unmetFirst(judges.flatMap(by), hasSamples),
    conversation({ ...asked, images }, sides, turn),
    judged.length > 0 && reasoning,
    judges.map((name) =>
      sideBySide(by(name).map((each) => opinionCard(each, shown, texts, hasSamples)))),
    votes.length > 0 && [h("h2", "Votes"),
      h("ul", votes.map((vote) => h("li", `${vote.judge}: ${winnerOf(vote.winner, shown)}`)))],
    note("In a terminal: ", showCommand(shown)),
  ];
}
