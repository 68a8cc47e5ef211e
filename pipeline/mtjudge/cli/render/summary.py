"""The one screen that ends a run: a leaderboard, what is missing, the cost and the next command."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from textwrap import shorten

from mtjudge.api.progress import Progress
from mtjudge.api.rows import Row
from mtjudge.api.running import Rejudged, Run
from mtjudge.cli.options import FOR_PROGRAMS, Format
from mtjudge.cli.render.formats import print_text, warn
from mtjudge.cli.render.leaderboard import print_brief_leaderboard, print_results
from mtjudge.cli.render.status import describe_open_batches, describe_unanswered, total_bill
from mtjudge.display import counted, coverage
from mtjudge.errors import some

_MOST_CAUSES = 3
_LONGEST_MESSAGE = 180
_OUTCOMES = {
    "complete": "is complete",
    "incomplete": "is incomplete",
    "budget": "reached its budget",
    "detached": "left its batches running",
}


def print_summary(run: Run, form: Format) -> None:
    """Print the leaderboard in brief, or all its rows as JSON or CSV, and then the outcome."""
    with Progress(quiet=False).step("Adding up the results"):
        results, status = run.results, run.status
    if form in FOR_PROGRAMS:
        print_results(results, form)
    else:
        is_short_of_room = any(row["failures"] for row in status)
        print_brief_leaderboard(results, form, is_short_of_room)
    print_outcome(run, form)


def print_outcome(run: Run, form: Format) -> None:
    if missing := list(describe_missing(run.status)):
        warn(*missing, "")
    if form not in FOR_PROGRAMS:
        print_text(_describe_run(run), form)
    warn(*describe_unanswered(run.status), *describe_open_batches(run.status))
    if run.outcome == "detached":
        warn("The batches are running. Run the same command later to fetch them and go on.")


def print_next_steps(run: Run, form: Format, db: Path | None, answers_only: bool) -> None:
    diff = isinstance(run, Rejudged) and shlex.join(["mtjudge", *run.diff])
    if form in FOR_PROGRAMS:
        if diff:
            warn(f"To see what moved: {diff}")
        return
    judges = [row for row in run.status if row["role"] == "judge" and row["wanted"]]
    if run.complete and answers_only:
        warn("\nNext: to judge these answers, run it again without --answers-only.")
        return
    steps = {
        "status": not run.complete and "What each model and judge lacks",
        "results": any(row["ok"] for row in judges) and "The full tables",
        "report": run.complete and "A page that leads from each figure to its conversations",
    }
    flags = ["--db", str(db)] if db else []
    commands = {shlex.join(["mtjudge", name, *flags]): why for name, why in steps.items() if why}
    first = {diff: "What the new judge moved"} if diff else {}
    warn(f"\n{describe_next(first | commands)}")


def _describe_run(run: Run) -> str:
    rows = list(run.status)
    ok, wanted, calls = (sum(row[field] for row in rows) for field in ("ok", "wanted", "calls"))
    cost = total_bill(rows)
    judges = [row for row in rows if row["role"] == "judge" and row["cost_usd"]]
    if judges and any(row["cost_usd"] for row in rows if row["role"] != "judge"):
        cost += f" ({total_bill(judges)} for judging)"
    return (
        f"Run {run.run_id} {_OUTCOMES[run.outcome]}: {coverage(ok, wanted)} results, "
        f"{counted(calls, 'call')}, {cost}."
    )


def describe_next(commands: Mapping[str, str]) -> str:
    width = max(map(len, commands))
    return "\n".join(["Next:", *(f"  {c:<{width}}  # {why}" for c, why in commands.items())])


def describe_missing(status: Sequence[Row]) -> Iterator[str]:
    """Yield a few lines for each of the commonest causes, however many models share it."""
    by_cause: dict[tuple[str, str], list[Row]] = {}
    for row in status:
        for failure in row["failures"]:
            # A cause that stops a model also leaves the rest of its results unasked.
            kind = "" if failure["status"] in ("failed", "missing") else failure["status"]
            by_cause.setdefault((kind, failure["cause"]), []).append(row | failure)
    if not by_cause:
        return
    # Results with no cause of their own follow from the others, so they come last.
    causes = sorted(by_cause.values(), key=lambda each: (not each[0]["cause"], -_count(each)))
    yield f"Missing: {counted(sum(map(_count, causes)), 'result')}. No figure counts them."
    for failures in causes[:_MOST_CAUSES]:
        yield from _describe_cause(sorted(failures, key=itemgetter("results"), reverse=True))
    if rest := causes[_MOST_CAUSES:]:
        yield f"  {sum(map(_count, rest)):,} more, of {counted(len(rest), 'other cause')}"


def _describe_cause(failures: Sequence[Row]) -> Iterator[str]:
    asked = [failure for failure in failures if failure["status"] != "missing"]
    example = (asked or failures)[0]
    names = some(list(dict.fromkeys(failure["name"] for failure in failures)), 3)
    what = example["status"] if asked else "not asked for"
    what += " or not asked for" if 0 < len(asked) < len(failures) else ""
    if not example["cause"]:
        yield f"  {_count(failures):,} {what} (an answer is missing, or the run stopped): {names}"
        return
    yield f"  {_count(failures):,} {what} ({example['cause']}): {names}"
    if example["message"]:
        where = f"question {example['question_id']}: " if asked else ""
        yield f"    {shorten(where + example['message'], _LONGEST_MESSAGE, placeholder=' ...')}"
    # Remedies for one cause differ only in the output cap, and the largest serves every model.
    yield f"    {max((failure['remedy'] for failure in failures), key=lambda r: (len(r), r))}"


def _count(failures: Sequence[Row]) -> int:
    return sum(failure["results"] for failure in failures)
