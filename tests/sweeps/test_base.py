"""The two sides of a gate, each with its own code and files."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import mtjudge
from mtjudge.analysis.gate.result import GateResult
from mtjudge.api.gate import folders
from mtjudge.api.gate.git import Repository
from mtjudge.api.gate.outputs import is_no_source
from mtjudge.api.gate.run import _checked
from mtjudge.api.gate.sides import sides
from mtjudge.api.launching import options_for
from mtjudge.api.progress import Progress
from mtjudge.config.sweep import unpack
from mtjudge.report.gate.comment import comment
from mtjudge.report.gate.junit import junit
from support import ROOT, THREE

PAGE = ROOT / "pipeline/mtjudge/report/assets/page.html"
BOT = """
from pathlib import Path
import words

def answer(messages):
    import shop.stock
    files = Path("data.txt"), Path(__file__).with_name("near.txt"), Path(".env")
    return " ".join([words.WORD, shop.stock.WORD, *(file.read_text() for file in files)])
"""


def write(files, folder="."):
    for name, text in files.items():
        (file := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


def git(*words, folder="."):
    settings = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    settings += ["-c", "protocol.file.allow=always"]
    done = subprocess.run(["git", *settings, *words], cwd=folder, capture_output=True, check=True)
    return done.stdout.decode().strip()


def commit(files, folder="."):
    write(files, folder)
    git("init", "-q", folder=folder)
    git("add", *files, folder=folder)
    git("commit", "-qm", "Change", folder=folder)


def sweep(lab, function="bot.py:answer", **keys):
    models = [{"name": "bot", "python": function}]
    return json.dumps(lab.keys(**{"models": models, "bench": "../small.jsonl"} | keys))


def both(lab, file="evals/sweep.yaml", base=None, ref=None, **options):
    """Run both sides, and give the pairs and the notes. A whole gate would take twice as long."""
    with sides(file, base, ref, lab.db.path) as found:
        head = _checked(found.sweep, lab.db.path, None, (), options.get("skip", ()))
        _, pairs = found.run_base(head, options_for(lab.db.path, 0, None), None, Progress(True))
        mtjudge.run(found.sweep, lab.db.path, workers=0, **options)
    return pairs, "\n".join(found.notes)


def answers(lab):
    return dict(lab.sql("select model, text from answers"))


@pytest.fixture(autouse=True)
def own_git_settings(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


def test_each_side_has_its_own_modules_and_data_and_is_paid_for_once(lab, monkeypatch):
    lab.one_question()
    monkeypatch.syspath_prepend(lab.folder / "src")  # As an editable install does.
    code = {"evals/words.py": "WORD = 'old'", "src/shop/stock.py": "WORD = 'old'"}
    data = {"data.txt": "old", "evals/near.txt": "old"}
    rest = {"evals/bot.py": BOT, "evals/sweep.yaml": sweep(lab, "bot:answer")}
    commit(code | data | rest | {".gitattributes": "*.txt export-ignore"})
    write({".env": "A=b"})
    subprocess.run([sys.executable, "-m", "compileall", "-q", "evals"], check=True)
    before = Path("evals/words.py").stat()
    write(dict.fromkeys(code, "WORD = 'new'"))
    os.utime("evals/words.py", ns=(before.st_atime_ns, before.st_mtime_ns))  # The .pyc seems good.

    pairs, notes = both(lab, ref="HEAD")
    assert pairs == {"bot": "bot@v1#1"}
    assert "uncommitted changes to evals/words.py, small.jsonl, src/shop/stock.py. " in notes
    assert answers(lab) == {"bot@v1": "old old old old A=b", "bot": "new new old old A=b"}
    write(code | dict.fromkeys(data, "new"))
    both(lab, ref="HEAD")
    assert answers(lab)["bot"] == "old old new new A=b"
    found = GateResult("small", "main", "pass", [], [], 0, 0, 0)
    write({"a.md": comment(found), "b.xml": junit(found), "c.html": PAGE.read_text()})
    write({"evals/bot.log": "Asked."})
    both(lab, ref="HEAD")
    assert lab.value("select count(*) from calls") == 6


def test_a_base_that_reaches_for_the_heads_file_has_no_answer(lab):
    lab.one_question()
    bot = f"""
def answer(messages):
    try:
        return open({str(lab.folder / "data.txt")!r}).read()
    except OSError:
        return "fallback"
"""
    commit({"evals/bot.py": bot, "evals/sweep.yaml": sweep(lab), "data.txt": "old"})
    write({"data.txt": "new"})
    both(lab, ref="HEAD")
    assert answers(lab) == {"bot@v1": None, "bot": "new"}
    assert "data.txt, which is the head's" in str(lab.sql("from answers"))


def test_a_copy_of_the_head_that_pip_installed_is_refused(lab, monkeypatch):
    source = json.dumps({"url": lab.folder.as_uri(), "dir_info": {}})
    about = {"direct_url.json": source, "RECORD": "shop.py,,", "METADATA": "Name: shop"}
    write(about, "site/shop-1.dist-info")
    write({"site/shop.py": ""})
    monkeypatch.syspath_prepend(lab.folder / "site")
    commit({"evals/bot.py": "import shop", "evals/sweep.yaml": sweep(lab), ".gitignore": "site"})
    write({"src/shop.py": ""})
    with pytest.raises(mtjudge.InputError, match=r"HEAD:evals/sweep.yaml:1: .*pip install -e"):
        both(lab, ref="HEAD")
    assert not lab.simulator.bills


def test_a_base_file_supplies_only_the_models_that_pair(lab):
    lab.one_question()
    bot = {"name": "bot", "python": "bot.py:answer"}
    code = "import words\nanswer = lambda messages: words.WORD"
    olds = [bot, {"model": THREE[0], "system_file": "system.txt"}, "sim-openai/extra"]
    old = sweep(lab, models=olds, judges=["sim-openai/judge2"], bench="gone.csv")
    write({"sweep.yaml": old, "system.txt": "Be old.", "words.py": "WORD = 'old'"}, "old")
    new = sweep(lab, models=[bot, THREE[2], "sim-openai/extra"], gate={"max_drop": 5})
    write({"sweep.yaml": new, "words.py": "WORD = 'new'"}, "evals")
    write({"old/bot.py": code, "evals/bot.py": code})

    pairs, notes = both(lab, base="old/sweep.yaml", skip="extra")
    assert pairs == {"bot": "bot@v1#1", "good": "weak@v1#1"}
    assert {bill.prompt.model for bill in lab.simulator.bills} == {"weak", "good", "judge"}
    assert "Be old." in lab.sent("weak")[0].text
    assert (answers(lab)["bot@v1"], answers(lab)["bot"]) == ("old", "new")
    for said in ("max_drop was unset, now 5", "judge2 was removed", '"gone.csv"', "a digest of"):
        assert said in notes


def test_each_folders_sources_are_the_revision_of_its_functions(lab, monkeypatch):
    def revisions(base="old/sweep.yaml"):
        with sides("sweep.yaml", base, None, lab.db.path) as found:
            return [each.models[0].revision for each in (found._base.spec, unpack(found.sweep)[0])]

    files = {"sweep.yaml": sweep(lab), "bot.py": "", "small.jsonl": "", "lib/helper.py": "8"}
    write(files)
    write(files, "old")
    outputs = "bot.log", "results.log.jsonl", ".git/a", "env/pyvenv.cfg", "env/a.py"
    write(dict.fromkeys(outputs, "x"))
    assert revisions() == [None, None]
    write({"lib/helper.py": "3"})
    old, new = revisions()
    assert len({old, new, None}) == 3
    write(
        {"sweep.yaml": sweep(lab, models=[{"name": "bot", "python": "bot.py:a", "revision": "2"}])}
    )
    assert revisions() == [old, f"2+{new}"]
    # The sweeps lie together, and only their functions lie apart.
    assert revisions(mtjudge.Sweep(**json.loads(sweep(lab, "old/bot.py:answer"))))[1] == f"2+{new}"
    monkeypatch.setattr(folders, "MOST_FILES", 2)
    with pytest.raises(mtjudge.InputError, match=r"over 2 files .* Use --base-ref"):
        revisions()


def test_two_closures_that_are_defined_alike_are_refused(lab):
    def saying(word):
        return mtjudge.Sweep(**lab.keys(models=[{"name": "bot", "python": lambda messages: word}]))

    with pytest.raises(mtjudge.InputError, match="Give each side its own 'revision'"):
        both(lab, saying("new"), saying("old"))


def test_the_working_tree_follows_sources_alone_and_touches_nothing(tmp_path):
    commit({"lib.py": "old"}, "library")
    commit({"bot.py": "old", "gone.py": "", "kept.log": ""}, "repo")
    git("submodule", "add", "-q", "../library", "lib", folder="repo")
    git("commit", "-qm", "Add", folder="repo")
    git("update-index", "--assume-unchanged", "bot.py", folder="repo")
    repository = Repository(tmp_path / "repo", tmp_path)
    left_out = partial(is_no_source, database=Path("repo/my.db"))

    def state():
        return {file: file.read_bytes() for file in Path("repo/.git").rglob("*") if file.is_file()}

    names = ".env", "my.db", "my.db.wal", "my.log.jsonl", "a.duckdb", "a.log.jsonl", "__pycache__/a"
    write(dict.fromkeys([*names, "bot.log", "lib/a.jsonl.log"], "x"), "repo")
    trees, before = [git("rev-parse", "HEAD^{tree}", folder="repo")], state()
    assert repository.working_tree(left_out) == trees[0]
    for name in ("bot.py", "new.md", "lib/lib.py", "kept.log"):
        write({name: "newer"}, "repo")
        trees.append(repository.working_tree(left_out))
    Path("repo/gone.py").unlink()
    assert len({*trees, repository.working_tree(left_out)}) == 6
    assert repository.uncommitted(trees[-1]) == ["bot.py", "kept.log", "lib", "new.md"]
    repository.export(repository.tree_at("HEAD"), tmp_path / "base")
    assert (Path("base/lib/lib.py").read_text(), state()) == ("old", before)


def test_a_ref_that_cannot_serve_is_refused_with_the_remedy(lab, monkeypatch):
    def refusal(ref, file="repo/sweep.yaml"):
        with pytest.raises(mtjudge.InputError) as refused, sides(file, None, ref, None):
            pass
        return str(refused.value)

    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(lab.folder.parent))
    assert "not a git repository" in refusal("main", lab.file())
    commit({"index.bin": "version https://git-lfs.github.com/spec/v1\n"}, "repo")
    commit({"index.bin": "data"}, "repo")
    commit({"sweep.yaml": sweep(lab)}, "repo")
    git("clone", "-q", "--depth=1", (lab.folder / "repo").as_uri(), "shallow")
    assert "git lfs fetch" in refusal("HEAD~2")
    assert "HEAD~1 has no sweep.yaml" in refusal("HEAD~1")
    assert "fetch-depth: 0" in refusal("HEAD~1", "shallow/sweep.yaml")
    assert all("has no git ref" in refusal(ref) for ref in ("mian", "--all", ""))
    monkeypatch.setenv("PATH", "")
    assert "needs git" in refusal("HEAD")
