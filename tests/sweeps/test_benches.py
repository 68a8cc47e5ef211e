"""MT-Bench-101, Arena-Hard and a golden set, each by its own method."""

import re
import zlib
from collections import Counter
from pathlib import Path
from statistics import mean

import pytest

from mtjudge import InputError
from mtjudge.benches import mt_bench_101
from mtjudge.cli.options import Format
from mtjudge.cli.render.leaderboard import print_results
from mtjudge.cli.render.status import print_transcript
from mtjudge.simulator import Completion
from support import read_jsonl, write_jsonl

CAVEAT = "not the paper's scores"
CONTEXT_ONLY_FIRST = {"CM", "AR", "CR", "FR", "SC", "SA"}
ABILITIES = {
    "memory": ["CM"],
    "understanding": ["SI", "AR"],
    "interference": ["TS", "CC"],
    "rephrasing": ["CR", "FR"],
    "reflection": ["SC", "SA"],
    "reasoning": ["MR", "GR"],
    "questioning": ["IC", "PI"],
}
TASKS = [task for tasks in ABILITIES.values() for task in tasks]
OWN_PROMPTS = [{"model": "sim-openai/judge", "prompts": "p.jsonl"}]


@pytest.fixture
def dialogues(data):
    return read_jsonl(data / "mt_bench_101/mtbench101.jsonl.gz")


def printed(rows, capsys):
    print_results(rows, Format.TABLE)
    return capsys.readouterr().out


def judged_turns(dialogue):
    """The messages that ask each, and the file's own reply to it."""
    messages = []
    for index, turn in enumerate(dialogue["history"]):
        messages.append(("user", turn["user"]))
        if index or dialogue["task"] not in CONTEXT_ONLY_FIRST:
            yield tuple(messages), turn["bot"]
        messages.append(("assistant", turn["bot"]))


def earn(lab, worth):
    """The model's answer is the marker that the judge will give it."""
    lab.script("weak", lambda p: Completion(f"(worth {worth(p.messages)})"))
    lab.script(
        "judge", lambda p: Completion("[[{}]]".format(*re.findall(r"\(worth (\S+)\)", p.text)))
    )


def test_mt_bench_101_is_asked_judged_and_scored_by_the_papers_method(lab, dialogues):
    def worth(messages):
        return 1 + zlib.crc32(ascii(messages).encode()) % 10

    earn(lab, worth)
    whole = mt_bench_101.load().questions
    assert (len(whole), sum(len(question.asked_turns) for question in whole)) == (1388, 3615)
    dialogues = dialogues[::10]
    lab.run(bench="mt-bench-101", questions={"ids": [d["id"] for d in dialogues]})

    turns = [(d["task"], *turn) for d in dialogues for turn in judged_turns(d)]
    # A few dialogues open alike, and share those calls.
    assert Counter(p.messages for p in lab.sent("weak")) == Counter({m for _, m, _ in turns})
    assert {p.temperature for p in lab.simulator.received} == {0}
    shown = [re.findall("<reference_answer>\n(.*)\n</ref", p.text, re.S) for p in lab.sent("judge")]
    references = {reply for task, _, reply in turns if task in ("MR", "GR")}
    assert {text for found in shown for text in found} == references
    assert len({p.messages[0] for p in lab.sent("judge")}) == 13

    worst = [(d["task"], min(worth(m) for m, _ in judged_turns(d))) for d in dialogues]
    tasks = {task: mean(score for t, score in worst if t == task) for task in TASKS}
    abilities = {name: mean(map(tasks.get, own)) for name, own in ABILITIES.items()}
    assert dict(lab.sql("select category, score from category_scores")) == pytest.approx(tasks)
    assert dict(lab.sql("select ability, score from ability_scores")) == pytest.approx(abilities)
    assert lab.sql("select score, graded, questions from scores") == [
        (pytest.approx(mean(tasks.values())), len(turns), len(dialogues))
    ]


def test_gpt_4s_published_task_means_give_its_published_score(lab, dialogues, capsys):
    published = [8.88, 8.99, 9.58, 9.83, 9.98, 9.54, 9.57, 9.36, 9.52, 7.15, 7.17, 9.00, 6.64]
    chosen = [next(d for d in dialogues if d["task"] == task) for task in TASKS]
    worth = {m: n for d, n in zip(chosen, published, strict=True) for m, _ in judged_turns(d)}
    earn(lab, worth.get)
    run = lab.run(bench="mt-bench-101", questions={"ids": [d["id"] for d in chosen]})

    assert re.search(
        rf"weak +8\.86 .* 13 +{len(worth)} of {len(worth)}", printed(run.results, capsys)
    )
    by_ability = printed(lab.db.results("ability"), capsys)
    assert re.search(r"reasoning +weak +7\.16 ", by_ability)
    assert CAVEAT in by_ability


def test_a_dialogue_with_a_missing_turn_has_no_score(lab, dialogues):
    whole, broken = [d for d in dialogues if d["task"] == "TS"][:2]
    turns = [messages for d in (whole, broken) for messages, _ in judged_turns(d)]
    earn(lab, dict(zip(turns, [9, 7, 8, 2, "none", 3], strict=True)).get)
    lab.run(bench="mt-bench-101", questions={"ids": [whole["id"], broken["id"]]})
    assert lab.sql("select score, questions, graded from scores") == [(7, 1, 5)]


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize(
    ("bench", "names", "warned"),
    [
        ("mt-bench-101", [f"single:{task}" for task in TASKS], False),
        ("mt-bench-101", [f"single:{task}" for task in TASKS[1:]], True),
        ("arena-hard-v0.1", ["pair"], False),
        ("arena-hard-v0.1", ["pair-v2"], False),
        ("arena-hard-v2.0", ["pair:hard_prompt"], True),
    ],
)
def test_the_caveat_stays_until_every_prompt_is_replaced(lab, capsys, bench, names, warned):
    pair = "{QUESTION} {ANSWER_A} {ANSWER_B} [[A>B]]"
    template = "{dialogue} [[n]]" if bench == "mt-bench-101" else pair
    write_jsonl("p.jsonl", [{"name": name, "prompt_template": template} for name in names])
    run = lab.run(bench=bench, questions={"limit": 1}, judges=OWN_PROMPTS)
    assert run.complete
    assert (CAVEAT in printed(run.results, capsys)) == warned


def test_arena_hard_plays_two_games_against_the_published_answers(lab, data, capsys):
    lab.script("weak", lambda _: Completion("(ours)"))
    # A strong win when shown first, and a slight loss when shown second: 3 points of 4.
    lab.script(
        "judge", lambda p: Completion("[[A>>B]]" if "<answer_a>\n(ours)" in p.text else "[[A>B]]")
    )
    published = read_jsonl(data / "arena_hard/v0.1/model_answer/gpt-4-0314.jsonl.gz")[::10]
    keys = {"bench": "arena-hard-v0.1", "questions": {"ids": [row["uid"] for row in published]}}
    run = lab.run(**keys)

    assert lab.billed == {"weak": 50, "judge": 100}
    answers = [row["messages"][-1]["content"]["answer"] for row in published]
    shown = [re.findall("<answer_.>\n(.*?)\n</answer_", p.text, re.S) for p in lab.sent("judge")]
    assert sorted(shown) == sorted(g for a in answers for g in ([a, "(ours)"], ["(ours)", a]))
    assert lab.sql(
        "select opponent, weighted_win_rate, win_rate, ties from head_to_head where model = 'weak'"
    ) == [("gpt-4-0314", 0.75, 0.5, 50)]
    out = printed(run.results, capsys)
    assert re.search(r"weak +75\.0% .* 50 of 50", out)
    assert CAVEAT in out
    assert lab.plan(bench="arena-hard-v0.1").total() == 450 * 3


@pytest.mark.usefixtures("data")
def test_arena_hard_v2_has_a_baseline_for_each_category(lab, capsys):
    keys = {"bench": "arena-hard-v2.0", "models": ["sim-openai/weak", "sim-openai/good"]}
    with pytest.raises(InputError, match=r"creative_writing needs a baseline: .* gemini-2\.0"):
        lab.run(**keys)
    assert lab.plan(**keys, questions={"categories": "hard_prompt"})["judge"] == 2 * 2 * 500

    run = lab.run(**keys, questions={"limit": 4}, baseline={"creative_writing": "good"})
    assert lab.billed == {"weak": 4, "good": 4, "judge": 12}
    assert lab.sql(
        "select category, model_a, model_b, count(*) from matches group by all order by all"
    ) == [
        ("creative_writing", "good", "weak", 2),
        ("hard_prompt", "good", "o3-mini-2025-01-31", 2),
        ("hard_prompt", "o3-mini-2025-01-31", "weak", 2),
    ]
    assert Counter("answer of your own" in p.text for p in lab.sent("judge")) == {True: 8, False: 4}
    out = printed(run.results, capsys)
    assert re.search(r"weak .* 4 of 4", out)
    assert "A baseline's own score is 50%" in out


@pytest.mark.usefixtures("data")
def test_fastchats_parser_is_refused_for_five_levels(lab):
    judges = [{"model": "sim-openai/judge", "parser": "fastchat"}]
    with pytest.raises(InputError, match="cannot read verdicts such as"):
        lab.run(bench="arena-hard-v0.1", judges=judges)


def test_one_edited_row_of_five_hundred_pays_for_that_row_alone(lab):
    lab.script("weak", lambda _: Completion("Done."))
    lab.script("judge", lambda p: Completion("[[2]]" if "Edited" in p.text else "[[7]]"))
    text = "question,expected\n" + "".join(f"Double {n}.,{2 * n}\n" for n in range(500))
    Path("gold.csv").write_text(text)
    lab.run(bench="gold.csv")
    assert lab.billed == {"weak": 500, "judge": 500}

    Path("gold.csv").write_text(text.replace("Double 123.", "Edited."))
    lab.run(bench="gold.csv")
    assert lab.billed == {"weak": 1, "judge": 1}
    assert lab.sql("select bench, score, graded, expected from scores order by bench") == [
        ("gold", pytest.approx((499 * 7 + 2) / 500), 500, 500),
        ("gold@v1", 7, 500, 500),
    ]


def test_a_rows_system_prompt_context_and_tags_reach_where_they_belong(lab):
    Path("shop.csv").write_text(
        "id,question,system,context,tags\n"
        'a,Price?,Use euros.,Helmets cost 80.,"vip, eu"\nb,Hours?,,,eu\nc,Hello?,,,\n'
    )
    earn(lab, lambda messages: {"Price?": 9, "Hours?": 4, "Hello?": 1}[messages[-1][1][-6:]])
    keys = {"bench": "shop.csv", "models": [{"model": "sim-openai/weak", "system": "Be kind."}]}
    lab.run(**keys)

    [asked], [judged] = ([p for p in lab.sent(m) if "Price?" in p.text] for m in ("weak", "judge"))
    assert asked.messages == (
        ("system", "Be kind.\n\nUse euros."),
        ("user", "<document>\nHelmets cost 80.\n</document>\n\nPrice?"),
    )
    assert [w in judged.text for w in ("Use euros.", "cost 80", "Be kind.")] == [True, True, False]
    by_tag = [(row["tag"], row["score"], row["expected"]) for row in lab.db.results("tag")]
    assert by_tag == [("eu", 6.5, 2), ("vip", 9, 1)]
    assert lab.sql("select tag, score, expected from tag_scores order by tag") == by_tag
    assert not lab.db.results("ability")
    assert lab.plan(**keys, judges=["sim-openai/judge2"], questions={"tags": "VIP"})["judge2"] == 1


def test_show_gives_the_fixed_history_that_the_model_saw(lab, capsys):
    lab.questions([{"question_id": 1, "turns": ["Q1", "Q2"], "history": ["Fixed"]}])
    lab.script("weak", lambda _: Completion("Own"))
    lab.run(answers_only=True)
    print_transcript(lab.db.show("1", "weak"), Format.TABLE)
    assert re.findall(r"---\n(.*)", capsys.readouterr().out) == ["Q1", "Own", "Fixed", "Q2", "Own"]


def test_new_tags_cost_nothing_and_a_new_reference_costs_its_grade(lab):
    row = {"question_id": 1, "turns": ["Halve 42."], "reference": ["12"]}
    lab.questions([row])
    lab.run()
    lab.questions([row | {"tags": ["easy"]}])
    lab.run()
    assert not lab.billed
    assert lab.sql("select bench, tag, graded from tag_scores") == [("small", "easy", 1)]

    lab.questions([row | {"reference": ["21"]}])
    assert lab.run(models=[{"name": "weak"}]).complete
    assert lab.billed == {"judge": 1}


def test_a_stored_answer_does_not_carry_over_to_other_wording(lab):
    lab.one_question("Halve 42.")
    lab.run()
    lab.one_question("Halve 44.")
    with pytest.raises(InputError, match="'weak' has no stored answer"):
        lab.run(models=[{"name": "weak"}])
