"""The trees of a git repository. Nothing here writes to its files, index, refs or objects."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Self

from mtjudge.api.gate.outputs import is_log
from mtjudge.errors import InputError

_SUBMODULE = "160000"
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_LONGEST_POINTER = 1024
_SETTINGS = f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "core.splitIndex=false"
# A git hook that starts a gate has these set, and they would lead a submodule astray.
_SET_BY_HOOKS = "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"


class Repository:
    """A checkout, seen through an index and a store for new objects that are both in `scratch`."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self.root = folder
        self._scratch = Path(mkdtemp(dir=scratch))
        self._environment = {k: v for k, v in os.environ.items() if k not in _SET_BY_HOOKS}
        self.root = Path(self._line("rev-parse", "--show-toplevel")).resolve()
        self._index, objects = (
            self.root / self._line("rev-parse", "--git-path", name) for name in ("index", "objects")
        )
        (self._scratch / "info").mkdir()
        (self._scratch / "info/alternates").write_bytes(os.fsencode(objects))
        self._environment["GIT_OBJECT_DIRECTORY"] = str(self._scratch)
        self._environment["GIT_INDEX_FILE"] = str(self._scratch / "index")

    def tree_at(self, ref: str) -> str:
        with suppress(InputError):
            if ref and not ref.startswith("-") and ref.isprintable():
                return self._line("rev-parse", "--verify", "--quiet", f"{ref}^{{tree}}")
        advice = "Name a branch, tag or commit that has been fetched, such as origin/main."
        if self._line("rev-parse", "--is-shallow-repository") == "true":
            advice = "This clone is shallow. Fetch it, or check out with `fetch-depth: 0`."
        raise InputError(f"{self.root} has no git ref {ref!r}. {advice}")

    def working_tree(self, is_left_out: Callable[[Path], bool]) -> str:
        """Return the tree that would be committed with every edit and every new file."""
        (self._scratch / "index").unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copy2(self._index, self._scratch / "index")
        tracked = self._git("ls-files", "-z")
        self._git("update-index", "--no-assume-unchanged", "-z", "--stdin", given=tracked)
        submodules = dict(self._submodules())
        changed = [*self._names("ls-files", "-z", "--modified"), *self._untracked()]
        # A name that ends in a slash is another repository, such as a tool's clone.
        files = (name for name in changed if not name.endswith("/") and name not in submodules)
        kept = "".join(f"{name}\0" for name in files if not is_left_out(self.root / name))
        self._git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", given=kept)
        for name in submodules:
            if inner := self._inner(name):
                tree, commit = inner.working_tree(is_left_out), inner._line("rev-parse", "HEAD")
                state = commit if tree == inner.tree_at(commit) else tree
                self._git("update-index", "--cacheinfo", f"{_SUBMODULE},{state},{name}")
        return self._line("write-tree")

    def export(self, tree: str, folder: Path) -> None:
        """Write a tree's files as a checkout would. `git archive` heeds `export-ignore`."""
        folder.mkdir(parents=True, exist_ok=True)
        self._git("read-tree", "--no-sparse-checkout", tree)
        self._git(f"--work-tree={folder}", "checkout-index", "--all")
        for name in self._names("ls-files", "-z"):
            if _is_pointer(folder / name) and not _is_pointer(self.root / name):
                raise InputError(
                    f"the base's {name} is in Git LFS, and has not been fetched. "
                    "Run `git lfs install` and `git lfs fetch --all`."
                )
        for name, commit in self._submodules():
            if inner := self._inner(name):
                inner.export(inner.tree_at(commit), folder / name)

    def files_added(self, since: str) -> Iterator[Path]:
        """Yield the files that the checkout has, and a tree lacks. Ignored ones do not count."""
        self._git("read-tree", "--no-sparse-checkout", since)
        return (self.root / name for name in self._untracked())

    def uncommitted(self, tree: str) -> list[str]:
        """Return the names of the files in which a tree differs from the last commit."""
        with suppress(InputError):  # A new branch may have no commit.
            return self._names("diff-tree", "-r", "-z", "--name-only", "HEAD", tree, "--")
        return []

    def _untracked(self) -> list[str]:
        names = self._names("ls-files", "-z", "--others", "--exclude-standard")
        return [name for name in names if not is_log(Path(name))]

    def _submodules(self) -> Iterator[tuple[str, str]]:
        for entry in self._names("ls-files", "-z", "--stage"):
            about, _, name = entry.partition("\t")
            if about.startswith(_SUBMODULE):
                yield name, about.split()[1]

    def _inner(self, name: str) -> Self | None:
        """Return a submodule, unless it is not checked out. Then it is empty on both sides."""
        folder = self.root / name
        return type(self)(folder, self._scratch) if (folder / ".git").exists() else None

    def _line(self, *words: str) -> str:
        return self._git(*words).removesuffix("\n")

    def _names(self, *words: str) -> list[str]:
        return self._git(*words).split("\0")[:-1]

    def _git(self, *words: str, given: str = "") -> str:
        try:
            done = subprocess.run(
                ["git", *(word for each in _SETTINGS for word in ("-c", each)), *words],
                cwd=self.root,
                env=self._environment,
                input=os.fsencode(given),
                capture_output=True,
                check=False,
            )
        except FileNotFoundError:
            raise InputError("--base-ref needs git. Install it, or use --base FILE.") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
            raise InputError(f"--base-ref cannot read {self.root}. Git says: {said}")
        return os.fsdecode(done.stdout)


def _is_pointer(file: Path) -> bool:
    is_small = file.is_file() and file.stat().st_size < _LONGEST_POINTER
    return is_small and file.read_bytes().startswith(_LFS_POINTER)
