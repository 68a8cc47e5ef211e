"""A run's status and a question's transcript, laid out for people."""

from collections.abc import Iterable, Sequence

from mtjudge.api.rows import Row, Rows
from mtjudge.cli.options import FOR_PROGRAMS, Format
from mtjudge.cli.render.formats import print_paragraph, print_rows, print_table, print_text
from mtjudge.display import bill, counted, coverage, dollars, number

_NONE_MISSING = (
    "No result is missing now. If the run graded logs, too many of their rows were unreadable: "
    "the .log.jsonl file beside the database names them."
)


def print_status(rows: Rows, all_runs: Row, form: Format) -> None:
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
        return
    if rows:
        print_paragraph(f"Run {rows[0]['run_id']}: {rows[0]['run_status']}", form)
        body = [[row["role"], row["name"], *_spend([row])] for row in rows]
        header = ["role", "name", "results", "calls", "tokens in", "tokens out", "cost"]
        print_table(header, [*body, ["total", "", *_spend(rows)]], form)
        print()
    else:
        print_paragraph("No sweep has run in this database yet.", form)
    print_text(f"All runs: {counted(all_runs['calls'], 'call')}, {total_bill([all_runs])}", form)
    for line in [*describe_open_batches(all_runs["open_batches"]), *describe_failures(rows)]:
        print_text(line, form)
    is_incomplete = bool(rows) and rows[0]["run_status"] == "incomplete"
    if (
        is_incomplete
        and any(row["wanted"] for row in rows)
        and not any(r["failures"] for r in rows)
    ):
        print_text(_NONE_MISSING, form)


def _spend(rows: Sequence[Row]) -> list[str]:
    def total(field: str) -> int | None:
        given = [row[field] for row in rows if row[field] is not None]
        return sum(given) if given else None

    return [
        coverage(total("ok"), total("wanted")),
        *(number(total(field), ",") for field in ("calls", "input_tokens", "output_tokens")),
        total_bill(rows),
    ]


def total_bill(rows: Sequence[Row]) -> str:
    fields = "cost_usd", "calls", "unpriced_calls"
    return bill(*(sum(row[field] or 0 for row in rows) for field in fields))


def describe_open_batches(rows: Iterable[Row]) -> list[str]:
    if not (out := [row for row in rows if row["open_batch_calls"]]):
        return []
    calls = counted(sum(row["open_batch_calls"] for row in out), "call")
    known = sum(row["open_batch_usd"] or 0 for row in out)
    unpriced = sum(row["open_batch_calls"] for row in out if row["open_batch_usd"] is None)
    if not known:
        return [f"Open batches hold {calls}, of unknown cost."]
    rest = f" + {counted(unpriced, 'unpriced call')}" if unpriced else ""
    return [f"Open batches hold {calls}, which may still cost up to {dollars(known)}{rest}."]


def describe_unanswered(status: Rows) -> list[str]:
    if unanswered := sum(row["unanswered_calls"] for row in status):
        attempts = counted(unanswered, "attempt")
        return [f"The cost leaves out {attempts} that got no reply and may have been billed."]
    return []


def describe_failures(status: Rows) -> list[str]:
    """Return what each model and judge lacks: how much, the reason given, and what to do."""
    lines = describe_unanswered(status)
    for row in status:
        for failure in row["failures"]:
            share = f"{failure['results']:,} of {counted(row['wanted'], 'result')}"
            cause = f" ({failure['cause']})" if failure["cause"] else ""
            lines += ["", f"{row['role']} {row['name']}: {share} {failure['status']}{cause}"]
            if failure["message"]:
                is_asked = failure["status"] != "missing"
                example = f"question {failure['question_id']}: " if is_asked else ""
                lines.append(f"  {example}{failure['message']}")
            lines.append(f"  {failure['remedy']}")
    return lines


def print_transcript(rows: Rows, form: Format) -> None:
    if form is not Format.TABLE:
        print_rows(rows.columns, rows, form)
        return
    printed: dict[tuple[str, int], list[dict[str, str]]] = {}
    has_samples = any(row["sample"] > 1 for row in rows)
    for row in rows:
        messages = row["messages"]
        if row["kind"] == "answer":
            title, speaker = f"{row['model']}, turn {row['turn']}", row["model"]
            # Only new messages are printed. With a fixed history, the fixed reply is one of them.
            before = printed.get((speaker, row["sample"]), [])
            printed[speaker, row["sample"]] = [
                *messages,
                {"role": "assistant", "content": row["text"]},
            ]
            messages = [m for n, m in enumerate(messages) if [m] != before[n : n + 1]]
        else:
            model, opponent = row["model"], row["opponent"]
            shown = f"{model} (A) against {opponent} (B)" if opponent else model
            title, speaker = f"{row['judge']} on {shown}, turn {row['turn']}", row["judge"]
        title += f", sample {row['sample']}" * has_samples
        print_text(f"===== {title}: {_outcome(row)} =====")
        said = [(message["role"], message["content"]) for message in [*messages, *row["steps"]]]
        said.append((speaker, row["text"]))
        if row["status"] == "ok" and row["message"] != row["text"]:
            said.append(("reason", row["message"]))
        for role, text in said:
            if text:
                print_text(f"\n--- {role} ---\n{text}")
        print()


def _outcome(row: Row) -> str:
    if row["status"] != "ok":
        return f"{row['status']} ({row['message']})"
    if row["kind"] == "answer":
        return "cut off" if row["truncated"] else "ok"
    if row["kind"] == "grade":
        return f"score {row['score']:g}"
    return "tie" if row["winner"] == "tie" else f"{row['winner']} wins"
