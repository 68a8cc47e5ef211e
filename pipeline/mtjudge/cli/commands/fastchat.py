"""FastChat's scripts as commands, with its flags and defaults."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from mtjudge.cli.commands.run import report_spend
from mtjudge.cli.options import Db, MaxTokens, Retry, Workers, taking_lists
from mtjudge.cli.signals import leaving_when_interrupted

Mode = Literal["single", "pairwise-baseline", "pairwise-all"]
BenchName = Annotated[str, Option(metavar="NAME", help="A folder under data/, or a public bench.")]
JudgeModel = Annotated[str, Option(metavar="MODEL", help="A name, or PROVIDER/MODEL.")]
BaselineModel = Annotated[str, Option(metavar="NAME", help="For pairwise-baseline.")]
ModeFlag = Annotated[Mode, Option(help="How to judge.")]
ModelList = Annotated[list[str] | None, Option(metavar="NAME...", help="Default: all.")]
ApiBase = Annotated[str | None, Option(metavar="URL", help="Default: OPENAI_API_BASE.")]
Parallel = Annotated[
    int | None, Option(min=1, metavar="N", help="The most calls at once. Default: learned.")
]
Rpm = Annotated[float | None, Option(min=1, metavar="N", help="The most requests a minute.")]
Tpm = Annotated[float | None, Option(min=1, metavar="N", help="The most tokens a minute.")]
AllowMissing = Annotated[
    float, Option(min=0, max=1, metavar="SHARE", help="How much may be missing, with exit 0.")
]

app = typer.Typer(help="Run FastChat's scripts, with their flags.", no_args_is_help=True)


@app.command("gen_api_answer")
def gen_api_answer(
    bench_name: BenchName = "mt_bench",
    model: JudgeModel = "gpt-3.5-turbo",
    answer_file: Annotated[Path | None, Option(help="Its stem names the model.")] = None,
    num_choices: Annotated[int, Option(min=1, max=100, help="Samples for each question.")] = 1,
    force_temperature: Annotated[float | None, Option(help="For every category.")] = None,
    max_tokens: Annotated[
        int | None, Option(min=1, help="Default: 1024, or more for a model that reasons.")
    ] = None,
    question_begin: Annotated[int | None, Option(help="A position, from 0.")] = None,
    question_end: Annotated[int | None, Option(help="The position to stop before.")] = None,
    system: Annotated[str | None, Option(metavar="TEXT", help="The system prompt.")] = None,
    revision: Annotated[
        str | None, Option(metavar="TEXT", help="Change it when the weights change.")
    ] = None,
    openai_api_base: ApiBase = None,
    parallel: Parallel = None,
    rpm: Rpm = None,
    tpm: Tpm = None,
    retry: Retry = None,
    allow_missing: AllowMissing = 0,
    workers: Workers = None,
    db: Db = None,
) -> None:
    """Get a model's answers, into data/BENCH/model_answer."""
    from mtjudge.cli.render.formats import warn
    from mtjudge.fastchat import gen_scripts

    if system is None:
        warn("No system prompt is sent, where FastChat picks one by name. For one, use --system.")
    params = {"temperature": force_temperature, "max_tokens": max_tokens}
    given = {name: value for name, value in params.items() if value is not None}
    own_keys = {"params": given, "system": system, "revision": revision}
    positions = slice(question_begin, question_end)
    calling = model, openai_api_base, parallel, rpm, tpm, workers, db
    options = gen_scripts.Options(bench_name, positions, *calling, allow_missing, retry)
    with leaving_when_interrupted():
        finished = gen_scripts.gen_api_answer(options, answer_file, num_choices, own_keys)
    report_spend(finished)


@app.command("gen_judgment", cls=taking_lists("--model-list"))
def gen_judgment(
    bench_name: BenchName = "mt_bench",
    judge_file: Annotated[Path, Option(help="The prompts.")] = Path("data/judge_prompts.jsonl"),
    judge_model: JudgeModel = "gpt-4",
    baseline_model: BaselineModel = "gpt-3.5-turbo",
    mode: ModeFlag = "single",
    model_list: ModelList = None,
    first_n: Annotated[int | None, Option(min=0, metavar="N", help="Only N questions.")] = None,
    openai_api_base: ApiBase = None,
    parallel: Parallel = None,
    rpm: Rpm = None,
    tpm: Tpm = None,
    retry: Retry = None,
    max_tokens: MaxTokens = None,
    allow_missing: AllowMissing = 0,
    workers: Workers = None,
    db: Db = None,
) -> None:
    """Judge the answer files, into data/BENCH/model_judgment."""
    from mtjudge.fastchat import gen_scripts

    positions = slice(first_n or None)
    calling = judge_model, openai_api_base, parallel, rpm, tpm, workers, db
    options = gen_scripts.Options(bench_name, positions, *calling, allow_missing, retry, max_tokens)
    models, baseline = model_list or [], baseline_model if mode == "pairwise-baseline" else None
    with leaving_when_interrupted():
        finished = gen_scripts.gen_judgment(options, judge_file, mode, models, baseline)
    report_spend(finished)


@app.command("show_result", cls=taking_lists("--model-list"))
def show_result(
    context: typer.Context,
    bench_name: BenchName = "mt_bench",
    input_file: Annotated[Path | None, Option(help="Default: the judge's file.")] = None,
    judge_model: JudgeModel = "gpt-4",
    baseline_model: BaselineModel = "gpt-3.5-turbo",
    model_list: ModelList = None,
    mode: ModeFlag = "single",
    scale: Annotated[str, Option(metavar="LOW-HIGH", help="The range of the scores.")] = "1-10",
    db: Annotated[Path | None, Option(hidden=True)] = None,
) -> None:
    """Print FastChat's tables from a file of judgments."""
    from mtjudge.cli.render.formats import print_text, warn
    from mtjudge.fastchat import show_result as script
    from mtjudge.interop.file_reader import read_results, stated_scale

    path = input_file or script.find_judgments(bench_name, judge_model, mode)
    source = context.get_parameter_source("scale")
    stated = stated_scale(scale) if source and source.name != "DEFAULT" else None
    file, models = read_results(path, stated), model_list or []
    if mode == "single":
        text, counts = script.show_scores(file, models, by_turn=bench_name == "mt_bench")
    else:
        baseline = baseline_model if mode == "pairwise-baseline" else None
        text, counts = script.show_win_rates(file, models, baseline)
    print_text(f"Mode: {mode}\nInput file: {path}\n{text}")
    for line in (*script.describe_notes(file), *script.describe_counts(counts)):
        warn(line)


@app.command("compute_agreement", cls=taking_lists("--votefiles"))
def compute_agreement(
    judges: Annotated[
        tuple[str, str], Option(help="gpt4-pair, human, or any judge or group of voters.")
    ] = ("gpt4-pair", "human"),
    votefiles: Annotated[
        list[Path] | None,
        Option(metavar="FILE...", help="Default: gpt4_judgments.json human_judgments.json."),
    ] = None,
) -> None:
    """Print how often two judges agree, from files of votes."""
    from mtjudge.cli.render.formats import warn
    from mtjudge.fastchat import compute_agreement as script

    usual = [Path("gpt4_judgments.json"), Path("human_judgments.json")]
    lines, notices = script.compute_agreement(judges, votefiles or usual)
    print("\n".join(lines))
    for notice in notices:
        warn(notice)
