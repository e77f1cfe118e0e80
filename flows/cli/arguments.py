"""Every command's options and help. Imports nothing heavy, so that `--help` is quick."""

from argparse import SUPPRESS, Action, ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Callable
from typing import Any

_METHODS = "fused, brightest, pca[:clusters|bright|prior|union], fblr, pca-lda-lr, cascade[:5|9|17|33]"
_SET = "a folder of labelled photographs, or a store with corrections"


def _between(kind: Callable[[str], Any], low: float, high: float = float("inf")) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not low <= (value := kind(text)) <= high:
            raise ArgumentTypeError(f"must be at least {low}" + (f" and at most {high}" if high < float("inf") else ""))
        return value

    return number


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any) -> None:  # type: ignore[override]
        from importlib.metadata import version

        print(f"odscreen {version('odscreen')}")
        parser.exit()


def parser() -> ArgumentParser:
    root = ArgumentParser(
        "odscreen",
        description="Finds the optic disc in every photograph of a retinal archive.\n"
        "A research tool: it finds landmarks and makes no diagnosis.",
        epilog="example:\n  odscreen screen photos --store store --output results.csv",
        formatter_class=RawDescriptionHelpFormatter,
    )
    root.add_argument("--version", action=_Version, nargs=0, default=SUPPRESS, help="show the version and exit")
    commands = root.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str, example: str) -> ArgumentParser:
        added = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=f"example:\n  odscreen {name} {example}",
            formatter_class=RawDescriptionHelpFormatter,
        )
        added.add_argument("-v", "--verbose", action="store_true", help="show the libraries' logs and tracebacks")
        added.set_defaults(command=f"{module}:{name}")
        return added

    demo = command("demo", "demo", "screen a small sample archive and write its report", "--output odscreen-demo")
    demo.add_argument("--output", default="odscreen-demo", metavar="DIR", help="default: %(default)s")
    _screen_options(
        command(
            "screen", "runs", "give every photograph of an archive its row", "photos --store store --output results.csv"
        )
    )

    locate = command(
        "locate", "locate", "print the rows of files or folders, without a store", "left.jpg more/ > results.csv"
    )
    locate.add_argument("paths", nargs="+", metavar="PATH", help="photographs, or folders of them")
    locate.add_argument("--method", default="fused", metavar="NAME", help=_METHODS)
    locate.add_argument("--model", metavar="DIR", help="default: the shipped model")
    locate.add_argument("--workers", type=_between(int, 1), metavar="N", help="default: one a core")
    _pattern_options(locate)

    _train_options(command("train", "runs", "fit a model to labelled photographs", "my-set --output my-model"))
    _evaluate_options(
        command(
            "evaluate", "runs", "score methods against labels", "my-set --method fused --method fblr --output scores"
        )
    )
    _export_options(
        command(
            "export",
            "stored",
            "write a store's results, crops, vessel masks or overlays",
            "--store store --crops crops --mirror-left",
        )
    )

    report = _store_option(
        command(
            "report", "stored", "write pages for seeing and correcting the results", "--store store --output report"
        )
    )
    report.add_argument("--output", required=True, metavar="DIR", help="folder for the pages")
    report.add_argument("--folder", default="", metavar="SUBFOLDER", help="only this subfolder of the source")
    report.add_argument("--page", type=_between(int, 1), default=1, metavar="N", help="the Nth lot of photographs")
    report.add_argument(
        "--limit",
        type=_between(int, 1, 2000),
        default=400,
        metavar="N",
        help="photographs to review in a lot; default: %(default)s",
    )

    correct = _store_option(
        command("correct", "stored", "apply a file of corrections, all or none", "corrections.csv --store store")
    )
    correct.add_argument("file", metavar="CORRECTIONS", help="saved by the report, or any label file")
    status = _store_option(
        command("status", "stored", "show a store's counts, outstanding work and last run", "--store store --json")
    )
    status.add_argument("--json", dest="as_json", action="store_true", help="print JSON")
    _store_option(
        command(
            "prune", "stored", "remove the pixels of photographs that are gone, and superseded results", "--store store"
        )
    )

    serve = command(
        "serve",
        "runs",
        "screen an archive on a schedule, with Prefect's dashboard",
        'photos --store store --cron "0 2 * * *"',
    )
    _screen_options(serve)
    serve.add_argument("--cron", required=True, metavar="LINE", help="when to run: minute hour day month weekday")
    serve.add_argument("--timezone", metavar="ZONE", help="such as Europe/Paris; default: this machine's")
    serve.add_argument(
        "--port", type=_between(int, 0, 65535), default=4200, help="the dashboard's, on loopback; default: %(default)s"
    )
    return root


def _store_option(command: ArgumentParser) -> ArgumentParser:
    command.add_argument("--store", required=True, help="folder or s3:// URL of the store")
    return command


def _cluster_options(command: ArgumentParser) -> None:
    either = command.add_mutually_exclusive_group()
    either.add_argument(
        "--workers", type=_between(int, 1), metavar="N", help="local worker processes; default: one a core"
    )
    either.add_argument("--scheduler", metavar="ADDRESS", help="use this Dask scheduler's workers")


def _pattern_options(command: ArgumentParser) -> None:
    command.add_argument(
        "--include", action="append", metavar="PATTERN", help="only files or folders that match; repeatable; '' clears"
    )
    command.add_argument(
        "--exclude", action="append", metavar="PATTERN", help="no files or folders that match; repeatable; '' clears"
    )


def _set_options(command: ArgumentParser) -> None:
    command.add_argument("sets", nargs="+", metavar="SET", help=_SET)
    _cluster_options(command)
    command.add_argument("--scratch", metavar="DIR", help="a temporary place that --scheduler's workers share")


def _screen_options(screen: ArgumentParser) -> None:
    screen.add_argument("source", metavar="SOURCE", help="folder or s3:// URL of the photographs; it is only read")
    _store_option(screen)
    screen.add_argument("--output", metavar="FILE", help="write the results as CSV, or Parquet by extension")
    _cluster_options(screen)
    screen.add_argument("--method", metavar="NAME", help=f"{_METHODS}; the store remembers it")
    either = screen.add_mutually_exclusive_group()
    either.add_argument("--model", metavar="DIR", help="a model folder, or 'default'; the store remembers it")
    either.add_argument("--train", nargs="+", metavar="SET", help=f"first train on these, each {_SET}")
    _pattern_options(screen)
    screen.add_argument("--source-moved", action="store_true", help="SOURCE is the store's archive at a new path")
    screen.add_argument("--confirm-deletions", action="store_true", help="most of the archive really was deleted")


def _train_options(train: ArgumentParser) -> None:
    _set_options(train)
    train.add_argument("--output", required=True, metavar="DIR", help="folder for the model")
    either = train.add_mutually_exclusive_group()
    either.add_argument("--model", metavar="DIR", help="the model to start from; default: the shipped one")
    either.add_argument(
        "--from-scratch", action="store_true", help="start from ImageNet's weights, which are downloaded"
    )
    train.add_argument(
        "--steps", type=_between(int, 0), metavar="N", help="the first network's steps; 0 keeps the networks"
    )
    train.add_argument("--seed", type=_between(int, 0), default=0, metavar="N", help="default: %(default)s")
    train.add_argument("--force", action="store_true", help="save the model even if it, or the labels, look wrong")


def _evaluate_options(evaluate: ArgumentParser) -> None:
    _set_options(evaluate)
    evaluate.add_argument(
        "--method", dest="methods", action="append", metavar="NAME", help=f"repeatable: all, {_METHODS}"
    )
    either = evaluate.add_mutually_exclusive_group()
    either.add_argument("--model", metavar="DIR", help="default: the shipped model")
    either.add_argument(
        "--folds", type=_between(int, 2), metavar="N", help="refit the papers' methods on the sets, fold by fold"
    )
    evaluate.add_argument("--output", metavar="DIR", help="folder for the tables and figures")


def _export_options(export: ArgumentParser) -> None:
    _store_option(export)
    export.add_argument(
        "--output", metavar="FILE", help="CSV, or Parquet by extension; with no option at all, CSV on stdout"
    )
    export.add_argument("--crops", metavar="DIR", help="squares centred on the disc, cut from the originals")
    export.add_argument("--vessels", metavar="DIR", help="vessel masks at each photograph's size")
    export.add_argument("--overlays", metavar="DIR", help="pictures with the disc and fovea drawn on")
    export.add_argument(
        "--status",
        action="append",
        choices=("ok", "review", "no_disc", "error"),
        help="repeatable; default: all, but ok for crops",
    )
    export.add_argument(
        "--min-confidence", type=_between(float, 0, 1), metavar="P", help="only rows at least this sure"
    )
    export.add_argument("--max-confidence", type=_between(float, 0, 1), metavar="P", help="only rows at most this sure")
    export.add_argument(
        "--crop-radii",
        type=_between(float, 0.5, 30),
        default=4.0,
        metavar="R",
        help="a crop's side in disc radii; default: %(default)s",
    )
    export.add_argument(
        "--crop-size",
        type=_between(int, 0, 8192),
        default=512,
        metavar="PX",
        help="a crop's side in pixels, 0 for the original's; default: %(default)s",
    )
    export.add_argument("--mirror-left", action="store_true", help="mirror the crops of left eyes")
    _cluster_options(export)
