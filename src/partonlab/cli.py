"""The command line. It imports the rest only when needed, so that help is instant."""

import argparse
import io
import logging
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from partonlab import __version__
from partonlab.errors import InputError, did_you_mean
from partonlab.files import available_cores, read_text
from partonlab.plots.styles import FORMATS
from partonlab.report.text import first_free

if TYPE_CHECKING:
    from partonlab.run.runs import Resources

EXAMPLES = Path(__file__).with_name("runcards")
_USAGE = """partonlab RUNCARD [options]
       partonlab rerun FOLDER_OR_HTML [options]
       partonlab unpack FOLDER_OR_HTML [-o FOLDER]
       partonlab diff A B [-o FOLDER]
       partonlab pair N3FIT_RUNCARD [ANOTHER]
       partonlab example [NAME]
       partonlab --help [ACTION | KEY | actions | config | sets]"""
_REPORT = "an output folder, or its index.html"
_MOST_JOBS = 1024
_INTERRUPTED = 130  # the exit status that shells give for Ctrl-C


def _jobs(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _MOST_JOBS:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 to {_MOST_JOBS}")
    return int(text)


def _add_output(parser: argparse.ArgumentParser, default: Path) -> None:
    text = f"where to write (default: {default})"
    parser.add_argument("-o", "--output", type=Path, default=default, metavar="FOLDER", help=text)


def _new_folder(name: str) -> Path:
    """The first of `name`, `name`-2, … that does not exist."""
    return Path(first_free(name, os.path.lexists, "-"))


def _add_running_options(parser: argparse.ArgumentParser) -> None:
    """Those that a run and a rerun share."""
    add = parser.add_argument
    add("--path", nargs="+", action="extend", default=[], metavar="FOLDER", help="look for the inputs here first")
    add(
        "-x",
        "--extra-providers",
        nargs="+",
        action="extend",
        default=[],
        metavar="PROVIDERS",
        help="Python files or modules with your own actions, methods and keys",
    )
    add("--download", action="store_true", help="fetch missing public LHAPDF sets")
    add("--jobs", type=_jobs, default=available_cores(), metavar="N", help="processes to use (default: one a core)")
    add("--parallel", action="store_true", help="run the whole graph on a local dask cluster")
    add("--scheduler", metavar="ADDRESS", help="run it on the dask cluster with this scheduler")


def _resources(options: argparse.Namespace) -> "Resources":
    from partonlab.run.runs import Resources

    return Resources(options.jobs, options.parallel, options.scheduler)


def _run_parser() -> argparse.ArgumentParser:
    description = (
        "Correlate, combine and compress PDF sets, from a runcard to a report. Start with `partonlab example`."
    )
    parser = argparse.ArgumentParser("partonlab", _USAGE, description, add_help=False)
    add = parser.add_argument
    add("runcard", nargs="?", type=Path, metavar="RUNCARD", help="a YAML file")
    _add_output(parser, Path("output"))
    add("--dry", action="store_true", help="check the runcard and write nothing")
    add("--watch", action="store_true", help="run again whenever the runcard, a template, a style or an input changes")
    add("--formats", nargs="+", choices=FORMATS, default=["png", "pdf"], help="of the figures (default: png pdf)")
    add("--style", metavar="F", help="a matplotlib style, or `paper`, applied on top of ours")
    _add_running_options(parser)
    add("-h", "--help", nargs="?", const="", metavar="TOPIC", help="this help, or help on an action or a key")
    add("--version", action="version", version=f"partonlab {__version__}")
    return parser


def _help(topic: str, providers: Sequence[str]) -> str:
    from partonlab.run.help import terminal_help
    from partonlab.run.runs import Extensions

    return terminal_help(topic, Extensions.load(providers).registry)


def _run(arguments: Sequence[str]) -> int:
    """`partonlab RUNCARD`, and help."""
    parser = _run_parser()
    options = parser.parse_args(arguments)
    if options.help is not None:
        print(_help(options.help, options.extra_providers) if options.help else parser.format_help())
        return 0
    if options.runcard is None:
        parser.error("give a runcard; `partonlab example` lists some to start from")

    if options.watch:
        if options.dry or options.parallel or options.scheduler:
            parser.error("--watch keeps its results in one process, so it takes no --dry, --parallel or --scheduler")
        from partonlab.archive.watching import Watcher

        Watcher(options).watch()

    from partonlab.archive.runcards import report_run
    from partonlab.archive.writing import write_report
    from partonlab.run.figures import Look
    from partonlab.run.runs import Extensions

    look = Look.of(options.style, options.formats)
    extensions = Extensions.load(options.extra_providers)
    run = report_run(options.runcard, options.output, look, extensions, options.path, options.download, options.dry)
    if options.dry:
        print(f"{options.runcard} is valid: {len(run.tasks)} tasks. Nothing was written.")
        return 0
    write_report(run, _resources(options))
    print(f"Report: {options.output / 'index.html'}")
    return 0


def _rerun(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("partonlab rerun", description="Run a report again and check that it reproduces.")
    parser.add_argument("archive", type=Path, metavar="FOLDER_OR_HTML", help=_REPORT)
    _add_output(parser, _new_folder("rerun"))
    _add_running_options(parser)
    options = parser.parse_args(arguments)

    from partonlab.archive.rerun import rerun
    from partonlab.archive.verdicts import conclusion

    providers = options.extra_providers
    finished = rerun(options.archive, options.output, options.path, providers, options.download, _resources(options))
    verdicts = finished.verdicts()
    is_confirmed, summary = conclusion(verdicts, finished.old.release)
    print(*verdicts, f"Report: {options.output / 'index.html'}", summary, sep="\n")
    return 0 if is_confirmed else 1


def _unpack(arguments: Sequence[str]) -> int:
    description = "Take out a report's runcard, templates and styles, ready to edit and run, and its tables."
    parser = argparse.ArgumentParser("partonlab unpack", description=description)
    parser.add_argument("archive", type=Path, metavar="FOLDER_OR_HTML", help=_REPORT)
    _add_output(parser, _new_folder("unpacked"))
    options = parser.parse_args(arguments)

    from partonlab.archive.unpack import unpack

    print(*unpack(options.archive, options.output), sep="\n")
    return 0


def _diff(arguments: Sequence[str]) -> int:
    description = "Show what changed from one report to another: in their runcards, inputs, versions and results."
    parser = argparse.ArgumentParser("partonlab diff", description=description)
    parser.add_argument("first", type=Path, metavar="A", help=_REPORT)
    parser.add_argument("second", type=Path, metavar="B", help="another")
    _add_output(parser, _new_folder("diff"))
    options = parser.parse_args(arguments)

    from partonlab.archive.diff import diff

    lines = diff(options.first, options.second, options.output)
    print(*lines, f"Report: {options.output / 'index.html'}", sep="\n")
    return 0


def _pair(arguments: Sequence[str]) -> int:
    description = "Tell whether the fits of two n3fit runcards will pair. Given one, print the runcard of its refit."
    parser = argparse.ArgumentParser("partonlab pair", description=description)
    parser.add_argument("first", type=Path, metavar="N3FIT_RUNCARD", help="a runcard, or a fit's folder")
    parser.add_argument("second", type=Path, metavar="ANOTHER", nargs="?")
    options = parser.parse_args(arguments)

    from partonlab.sets.fits.planned import prospects, refit_runcard

    if options.second is None:
        text, warnings = refit_runcard(options.first)
        print(text, end="")
        for warning in warnings:
            print(f"warning: {warning}", file=sys.stderr)
        return 0
    will_pair, lines = prospects(options.first, options.second)
    print(*lines, sep="\n")
    return 0 if will_pair else 1


def _example(arguments: Sequence[str]) -> int:
    description = "List the shipped runcards, or copy one here to edit."
    parser = argparse.ArgumentParser("partonlab example", description=description)
    parser.add_argument("name", nargs="?", metavar="NAME", help="a runcard, a template or paper.mplstyle")
    name = parser.parse_args(arguments).name
    examples = {path.stem: path for path in sorted(EXAMPLES.glob("*.yaml"))}
    templates = {path.name: path for path in sorted(EXAMPLES.with_name("templates").glob("*.md"))}
    styles = {path.name: path for path in EXAMPLES.with_name("plots").glob("paper.mplstyle")}
    if name is None:
        for stem, path in examples.items():
            print(f"{stem:<20}{read_text(path).splitlines()[0].lstrip('# ')}")
        print(f"\nTemplates: {', '.join(templates)}\nStyles: {', '.join(styles)}")
        print("`partonlab example NAME` copies one here.")
        return 0

    offered = examples | templates | styles
    source = offered.get(name.removesuffix(".yaml"))
    if source is None:
        raise InputError(f"There is no example '{name}'.{did_you_mean(name, offered)}")
    target = Path(source.name)
    is_there = target.is_file() and target.read_bytes() == source.read_bytes()
    if not is_there:
        if os.path.lexists(target):
            raise InputError(f"{target} exists already. Move it away first.")
        target.write_bytes(source.read_bytes())
    print(f"Wrote {target}." + (f" Run it with: partonlab {target}" if target.suffix == ".yaml" else ""))
    return 0


_COMMANDS: dict[str, Callable[[Sequence[str]], int]] = {
    "rerun": _rerun,
    "unpack": _unpack,
    "diff": _diff,
    "pair": _pair,
    "example": _example,
}


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit status. What is the user's to mend ends in a message, not a traceback."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # batch jobs often have an ASCII locale, and help has Greek letters
    logger = logging.getLogger("partonlab")
    logger.handlers = [_Messages()]
    logger.setLevel(logging.INFO)
    # Batch systems stop a job with SIGTERM; as an interrupt it cleans up after itself.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if arguments and arguments[0] in _COMMANDS:
            return _COMMANDS[arguments[0]](arguments[1:])
        return _run(arguments)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
    except BrokenPipeError:
        sys.stdout = None  # the reader, such as `head`, has had enough
    except OSError as error:
        file = f": {error.filename}" if error.filename else ""
        print(f"error: {error.strerror or error}{file}.", file=sys.stderr)
    except MemoryError:
        print("error: out of memory. Ask for fewer points, flavours or resamples.", file=sys.stderr)
    except KeyboardInterrupt:
        print("Interrupted. The output folder is as it was.", file=sys.stderr)
        return _INTERRUPTED
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 1
