"""The waits and intervals that pace a run, in seconds."""

from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Timing:
    first_call_alone: float = 1
    """How long other calls wait for a model's first. A wrong key is refused sooner than this."""
    first_backoff: float = 0.25
    longest_backoff: float = 8
    pause_after_429: float = 0.5
    """This applies where the provider does not say how long to wait."""

    first_probe: float = 0.25
    longest_probe: float = 15
    blame_one_question: float = 30
    """If only one question fails and there is no other to try, it is blamed after this long."""
    blame_one_question_when_busy: float = 600
    patience: float = 7200
    patience_before_any_reply: float = 60
    """An endpoint that has never answered, and does not say that it is busy, may be mistyped."""
    sign_in: float = 90
    """A cloud's library has this long to give a credential."""

    open_questions: float = 0.05
    """How often a run under a budget sees whether it can afford more questions."""

    first_batch_poll: float = 0.5
    longest_batch_poll: float = 60
    batch_listing_delay: float = 10
    """A provider may still be creating a batch that its list does not show."""

    write_interval: float = 0.25
    write_overdue: float = 0.15
    """With `write_interval`, this bounds the replies that a crash can lose."""

    submit_interval: float = 0.02
    collect_interval: float = 0.04
    """A Ray message costs as much CPU as ten calls, so calls and replies travel in groups."""
    actor_heartbeat: float = 10
    actor_silence: float = 120
    actor_start: float = 300
    ray_stop: float = 20

    database_in_use: float = 1800
    database_retry: float = 0.5
    slow_step: float = 1
    """A step that takes longer than this is named on the screen."""
    progress_line: float = 10
    sql_box_query: float = 15
    whole_overview: float = 5
    """If all of `serve`'s figures take longer than this, only the last run's renew themselves."""


TIMING = ContextVar("timing", default=Timing())  # noqa: B039
"""Each command reads this once and passes it on. Tests set a quick one."""
