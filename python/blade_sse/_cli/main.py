"""The `blade-sse` command: its arguments, and how each kind of ending becomes an exit code."""

import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from contextlib import suppress

from .. import BACKEND, Error, Status, __version__
from . import exits
from .output import Output
from .views import PROTOCOLS, View, with_flags

_USAGE = """blade-sse REQUEST.json [options]     make a call
       blade-sse replay FILE|- [options]    show a saved reply
       blade-sse demo                       try it against a local server"""
_DESCRIPTION = """Post a request and stream the reply. The answer goes to stdout; reasoning,
progress and the end status go to stderr. Any key comes from AI_API_KEY."""


def _parser(command: str) -> ArgumentParser:
    parser = ArgumentParser(
        "blade-sse", _USAGE, epilog=exits.HELP, formatter_class=RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--version", action="version", version=f"blade-sse {__version__} ({BACKEND} backend)")
    if command == "demo":
        return parser
    if command == "replay":
        add("file", metavar="FILE", help="the saved reply, or - for stdin")
        add("--encoding", metavar="NAME", help="the file's encoding, if it is not UTF-8")
    else:
        parser.description = _DESCRIPTION
        add("request", metavar="REQUEST.json", help="the request body, or - for stdin")
        add("--url", help="the endpoint's full URL (default: AI_API_URL)")
        add(
            "-H",
            "--header",
            action="append",
            default=[],
            metavar="'NAME: VALUE'",
            help="send this header too, such as a login",
        )
        add("--save", metavar="FILE", help="also save the reply, for replay")
        add("--timeout", type=float, metavar="SECONDS", help="for the whole call (default: none)")
        add(
            "--idle-timeout",
            type=float,
            default=600,
            metavar="SECONDS",
            help="for silence (default: 600)",
        )
    default = "chat" if command == "replay" else None
    add(
        "--protocol",
        choices=PROTOCOLS,
        default=default,
        help=f"default: {default or 'AI_API_PROTOCOL'}",
    )
    dialects = ("bladex", "openai", "openai-done")
    add("--dialect", choices=dialects, default="bladex", help="default: bladex")
    add("--json", action="store_true", help="print the whole result as JSON instead")
    return parser


def _parse(command: str, words: list[str]) -> Namespace:
    parser = _parser(command)
    arguments, unknown = parser.parse_known_args(words)
    # argparse would quote them all, and a stray value is often a key.
    if unknown:
        options = [word.partition("=")[0] for word in unknown if word.startswith("--")]
        problem = (
            f"unrecognized arguments: {' '.join(options)}" if options else "too many arguments"
        )
        parser.error(f"{problem} (put a header in quotes, and a key in AI_API_KEY)")
    return arguments


def _run(command: str, arguments: Namespace, output: Output) -> int:
    # Each command imports only what it needs; replay starts without an HTTP library.
    if command == "demo":
        from . import demo

        return demo.run(output)
    if command == "replay":
        from . import replay

        return replay.run(arguments, View(output, arguments.json))
    from . import call

    return call.run(arguments, View(output, arguments.json))


def main() -> int:
    output = Output()
    try:
        try:
            words = sys.argv[1:]
            command = words.pop(0) if words[:1] in (["replay"], ["demo"]) else "call"
            return _run(command, _parse(command, words), output)
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        code, message = exits.PIPE_CLOSED, None
    except KeyboardInterrupt:
        code, message = exits.INTERRUPTED, Status.STOPPED.value
    except Error as error:
        code = exits.BY_ERROR.get(type(error), exits.BY_STATUS[Status.FAILED])
        message = f"blade-sse: {with_flags(str(error))}"
    except exits.UsageError as error:
        code, message = exits.USAGE, f"blade-sse: {error}"
    except OSError as error:
        code = exits.USAGE
        message = f"blade-sse: {error.filename or 'I/O failed'}: {error.strerror or error}"
    output.drop_unwritable()
    if message:
        with suppress(OSError):
            output.note(message)
        output.drop_unwritable()
    return code
