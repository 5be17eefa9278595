"""Translation of the Python parameters in library messages into command-line flags."""

import re
from collections.abc import Iterator

import click

# Quoted strings match too, without groups, so that a user's text inside them is skipped.
_PARAMETER = re.compile(r"""`(\w+)(?:=([^`]+))?`|(?<![\w`])(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")(?!\w)""")


def iterate_parameters(command: click.Command) -> Iterator[click.Parameter]:
    """Yield the arguments and options of `command` and, recursively, of its subcommands."""
    yield from command.params
    for subcommand in getattr(command, "commands", {}).values():
        yield from iterate_parameters(subcommand)


def replace_parameters(message: str, *commands: click.Command) -> str:
    """Replace the backticked parameters in `message` with flags: `mode="dm"` becomes --mode dm.

    Args:
        message: Text from the library.
        commands: The commands whose parameters are searched, in order. The default is the running command, then
            all the others.

    Returns:
        The message. Backticked text that names no option is unchanged.
    """
    commands = commands or get_commands(click.get_current_context())

    def replace(match: re.Match[str]) -> str:
        name, value = match.groups()
        option = name and _find_parameter(name, commands)
        if not isinstance(option, click.Option):
            return match[0]
        flag = next(flag for flag in option.opts if flag.startswith("--"))
        if option.is_flag and value == "False":
            return next(iter(option.secondary_opts), match[0])
        return flag if value is None or option.is_flag else f"{flag} " + value.strip("'\"")

    return _PARAMETER.sub(replace, message)


def get_commands(context: click.Context) -> tuple[click.Command, ...]:
    """Return the running top-level command, then the root group."""
    root = context.find_root()
    return getattr(root.command, "commands", {}).get(root.invoked_subcommand, root.command), root.command


def _find_parameter(name: str, commands: tuple[click.Command, ...]) -> click.Parameter | None:
    """Return the first parameter whose flag spells `name`, or else whose click name is `name`."""
    flag = "--" + name.replace("_", "-")
    for parameters in (list(iterate_parameters(command)) for command in commands):
        matches = [parameter for parameter in parameters if flag in parameter.opts]
        if matches := matches or [parameter for parameter in parameters if parameter.name == name]:
            return matches[0]
    return None
