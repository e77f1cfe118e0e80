"""Shows a run's log, progress and summary in Prefect's dashboard, never with a patient's pixels or file names."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from prefect import artifacts
from prefect.context import FlowRunContext
from prefect.events import emit_event
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogHandler, APILogWorker

from odscreen.flows.display.terminal import progress_bar, say
from odscreen.tasks.files.names import for_terminal

UNUSUAL_RUN_EVENT = "odscreen.run.unusual"

_SECONDS_BETWEEN_UPDATES = 5
"""This is as often as an open page of the dashboard asks for new lines."""
_SHARE_BETWEEN_UPDATES = 0.01
_LONGEST_SILENCE_SECONDS = 60


def log(message: str, level: int = logging.INFO) -> None:
    """Add a line to the run's log, whatever the program has done to Python's logging. It must name no photograph."""
    if FlowRunContext.get():
        APILogHandler().emit(logging.LogRecord("odscreen", level, "", 0, for_terminal(message), None, None))


def note(message: str) -> None:
    """Write a line to the terminal and to the run's log."""
    say(message)
    log(message)


def warn(message: str) -> None:
    """Write a warning to the terminal and to the run's log."""
    say(f"Warning: {message}")
    log(message, logging.WARNING)


def let_pages_catch_up() -> None:
    """Wait for open pages to fetch the log's last lines, since they stop asking once the run has ended."""
    APILogHandler().flush()
    time.sleep(_SECONDS_BETWEEN_UPDATES + 1)


def flush_reports() -> None:
    """Wait until Prefect has sent this process's task states and logs, which it does in the background."""
    with ThreadPoolExecutor(1) as thread:  # On an event loop, such as a worker's, they would not wait.
        thread.submit(EventsWorker.drain_all, timeout=10)
        thread.submit(APILogWorker.drain_all, timeout=10)


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show progress in the terminal, the log and an artifact. Yields a function to call with each number done."""
    line = f"{title}: 0 of {total:,}"
    log(line)
    artifact: Any = artifacts.create_progress_artifact(0, description=line)
    done = shown = 0
    started = shown_at = time.monotonic()
    with progress_bar(title, total) as advance_bar:

        def advance(count: int) -> None:
            nonlocal done, shown, shown_at
            advance_bar(count)
            done, now = done + count, time.monotonic()
            far = not shown or done - shown >= _SHARE_BETWEEN_UPDATES * total
            if done == total or now - shown_at > (_SECONDS_BETWEEN_UPDATES if far else _LONGEST_SILENCE_SECONDS):
                shown, shown_at = done, now
                line = f"{title}: {done:,} of {total:,}"
                log(f"{line}, {done / max(now - started, 1e-3):,.1f} a second")
                with suppress(Exception):  # The work matters more than its bar.
                    artifacts.update_progress_artifact(artifact, 100 * done / total, line)

        yield advance


def show_text(key: str, markdown: str, headline: str | None = None) -> None:
    """Attach Markdown to the run as an artifact, and log its headline."""
    if headline:
        log(f"Summary: {headline}")
    artifacts.create_markdown_artifact(markdown, key=key, description=headline)


def show_image(key: str, data_url: str) -> None:
    """Attach an image to the run as an artifact."""
    artifacts.create_image_artifact(data_url, key=key)


def raise_alarm(message: str, store: str, figures: dict[str, float]) -> None:
    """Warn of an unusual run, and emit the event that automations can act on."""
    warn(message)
    emit_event(
        UNUSUAL_RUN_EVENT,
        {"prefect.resource.id": "odscreen.store", "prefect.resource.name": store},
        payload={"message": message, **figures},
    )
