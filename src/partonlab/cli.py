"""The command line. It imports the rest only when needed, so that help is instant."""

import argparse
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from partonlab import __version__
from partonlab.errors import InputError, did_you_mean
from partonlab.files import available_cores, expanded, read_text
from partonlab.plots.styles import FORMATS

if TYPE_CHECKING:
    from partonlab.app.reporting import Resources

EXAMPLES = Path(__file__).with_name("runcards")
_USAGE = """partonlab RUNCARD [options]
       partonlab rerun FOLDER_OR_HTML [options]
       partonlab example [NAME]
       partonlab --help [ACTION | KEY | actions | config | sets]"""


def _jobs(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 1024:
        raise argparse.ArgumentTypeError("must be a whole number from 1 to 1024")
    return int(text)


def _add_shared(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-x",
        "--extra-providers",
        nargs="+",
        action="extend",
        default=[],
        metavar="PROVIDERS",
        help="Python files or modules with your own actions",
    )
    add("--download", action="store_true", help="fetch missing public LHAPDF sets")
    add(
        "--jobs",
        type=_jobs,
        default=available_cores(),
        metavar="N",
        help="processes to use (default: one a core)",
    )
    add("--parallel", action="store_true", help="run the whole graph on a local dask cluster")
    add("--scheduler", metavar="ADDRESS", help="run it on the dask cluster with this scheduler")


def _run_parser() -> argparse.ArgumentParser:
    description = (
        "Correlate, combine and compress PDF sets, from a runcard to a report. Start with `partonlab example`."
    )
    parser = argparse.ArgumentParser("partonlab", _USAGE, description, add_help=False)
    add = parser.add_argument
    add("runcard", nargs="?", type=Path, metavar="RUNCARD", help="a YAML file")
    add(
        "-o",
        "--output",
        type=Path,
        default=Path("output"),
        metavar="FOLDER",
        help="where to write (default: output)",
    )
    add("--dry", action="store_true", help="check the runcard and write nothing")
    add(
        "--formats",
        nargs="+",
        choices=FORMATS,
        default=["png", "pdf"],
        help="of the figures (default: png pdf)",
    )
    add("--style", metavar="F", help="a matplotlib style, applied on top of ours")
    _add_shared(parser)
    add("-h", "--help", nargs="?", const="", metavar="TOPIC", help="this help, or help on an action or a key")
    add("--version", action="version", version=f"partonlab {__version__}")
    return parser


def _resources(options: argparse.Namespace) -> "Resources":
    from partonlab.app.reporting import Resources

    return Resources(options.jobs, options.parallel, options.scheduler)


def _help(topic: str, providers: Sequence[str]) -> str:
    from partonlab.app.help import terminal_help
    from partonlab.app.run import Extensions

    return terminal_help(topic, Extensions.load(providers).registry)


def _run(arguments: Sequence[str]) -> int:
    parser = _run_parser()
    options = parser.parse_args(arguments)
    if options.help is not None:
        print(_help(options.help, options.extra_providers) if options.help else parser.format_help())
        return 0
    if options.runcard is None:
        parser.error("give a runcard; `partonlab example` lists some to start from")
    path = expanded(options.runcard)
    if path.is_dir() or path.suffix == ".html":
        raise InputError(f"{path} is not a runcard. To check a report, use `partonlab rerun {path}`.")

    from partonlab.app.figures import Look
    from partonlab.app.reporting import ReportRun, Runcard
    from partonlab.app.run import Extensions, Setting
    from partonlab.demo.toys import TOYS
    from partonlab.sets.finding import Finder

    runcard = Runcard.read(path, str(options.runcard))
    look = Look.of(options.style, options.formats)
    finder = Finder([path.absolute().parent, Path.cwd()], TOYS, options.download, hashing=not options.dry)
    run = ReportRun(runcard, Setting(finder, look, Extensions.load(options.extra_providers)), options.output)
    if options.dry:
        print(f"{options.runcard} is valid: {len(run.tasks)} tasks. Nothing was written.")
        return 0
    run.write(_resources(options))
    print(f"Report: {options.output / 'index.html'}")
    return 0


def _rerun(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("partonlab rerun", description="Run a report again and check that it reproduces.")
    add = parser.add_argument
    add("archive", type=Path, metavar="FOLDER_OR_HTML", help="an output folder, or its index.html")
    add("-o", "--output", type=Path, metavar="NEW_FOLDER", help="where to write (default: rerun, rerun-2, …)")
    add(
        "--path",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="INPUTS_FOLDER",
        help="look for the inputs here first",
    )
    _add_shared(parser)
    options = parser.parse_args(arguments)

    from partonlab.app.rerun import rerun

    output, verdicts = rerun(
        options.archive,
        options.output,
        options.path,
        options.extra_providers,
        options.download,
        _resources(options),
    )
    for verdict in sorted(verdicts, key=lambda verdict: not verdict.reproduced):
        print(f"{verdict.name}: {verdict.text}")
    failed = sum(not verdict.reproduced for verdict in verdicts)
    print(f"Report: {output / 'index.html'}")
    print(
        f"NOT reproduced: {failed} of {len(verdicts)} results."
        if failed
        else f"Reproduced: all {len(verdicts)} results."
    )
    return 1 if failed else 0


def _example(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "partonlab example", description="List the shipped runcards, or copy one here to edit."
    )
    parser.add_argument("name", nargs="?", metavar="NAME", help="a runcard, or a template such as correlations.md")
    name = parser.parse_args(arguments).name
    examples = {path.stem: path for path in sorted(EXAMPLES.glob("*.yaml"))}
    templates = {path.name: path for path in sorted(EXAMPLES.with_name("templates").glob("*.md"))}
    if name is None:
        for stem, path in examples.items():
            print(f"{stem:<20}{read_text(path).splitlines()[0].lstrip('# ')}")
        print(f"\nTemplates: {', '.join(templates)}\n`partonlab example NAME` copies one here.")
        return 0
    if (source := (examples | templates).get(name.removesuffix(".yaml"))) is None:
        raise InputError(f"There is no example '{name}'.{did_you_mean(name, examples | templates)}")
    target = Path(source.name)
    if not (target.is_file() and target.read_bytes() == source.read_bytes()):
        if os.path.lexists(target):
            raise InputError(f"{target} exists already. Move it away first.")
        target.write_bytes(source.read_bytes())
    print(f"Wrote {target}." + (f" Run it with: partonlab {target}" if target.suffix == ".yaml" else ""))
    return 0


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # batch jobs often have an ASCII locale, and help has Greek letters
    logger = logging.getLogger("partonlab")
    logger.handlers, logger.level = [_Messages()], logging.INFO
    # Batch systems stop a job with SIGTERM; as an interrupt it cleans up after itself.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    command = {"rerun": _rerun, "example": _example}.get(arguments[0]) if arguments else None
    try:
        return command(arguments[1:]) if command else _run(arguments)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
    except BrokenPipeError:
        sys.stdout = None  # the reader, such as `head`, has had enough
    except OSError as error:
        print(
            f"error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.",
            file=sys.stderr,
        )
    except MemoryError:
        print("error: out of memory. Ask for fewer points, flavours or resamples.", file=sys.stderr)
    except KeyboardInterrupt:
        print("Interrupted. The output folder is as it was.", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 1
