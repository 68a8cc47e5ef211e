"""Errors that are shown to the user as they are, with no traceback."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

MOST_PROBLEMS_SHOWN = 20


class Error(Exception):
    """A problem that the user can put right. The message says what it is, and how."""


class InputError(Error):
    """A file, flag or argument is wrong. Nothing was spent."""


def refuse(problems: Sequence[str]) -> None:
    """Raise all the problems at once, so that one edit can mend them."""
    lines = list(dict.fromkeys(problems))
    if len(lines) > MOST_PROBLEMS_SHOWN:
        lines[MOST_PROBLEMS_SHOWN:] = [f"... and {len(lines) - MOST_PROBLEMS_SHOWN:,} more."]
    if lines:
        raise InputError("\n".join(lines))


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a sentence that names the nearest known word, or else the choices."""
    by_lower_case = {choice.lower(): choice for choice in known}
    if nearest := get_close_matches(word.lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    if not by_lower_case:
        return "There are none yet."
    return f"Choose from: {some(list(by_lower_case.values()), most=16)}."


def some(words: Sequence[str], most: int = 8) -> str:
    """List the first few words, and count the rest."""
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def first_of(error: Exception) -> Exception:
    """Unwrap an error from the exception groups that concurrent tasks put it in."""
    return first_of(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
