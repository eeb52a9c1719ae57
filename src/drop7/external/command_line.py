"""Splits the command line of an engine, written for a POSIX shell or for Windows."""

import os
import re
import shlex

# Quoted text and `\ `-style escapes, which shlex handles; or else the backslashes of a Windows path, which it would
# drop: the pair that starts a UNC path, and one before a character that no shell needs escaped.
_POSIX_TOKEN = re.compile(
    r"""(?P<literal>(?<![^\s=])\\\\(?=[\w.?])|\\(?=[\w.]))|'[^']*'|"(?:\\.|[^"\\])*"|\\.""", re.DOTALL
)


def split_command(command: str, is_windows: bool = os.name == "nt") -> list[str]:
    """Return the words of `command`. Raises `ValueError` if a quote is not closed.

    Single and double quotes group words. On Windows a backslash is always literal. Elsewhere it escapes as in a
    shell, except where it reads as a path separator, so that a worker or a study file can be on either system.
    """
    if not is_windows:
        command = _POSIX_TOKEN.sub(lambda match: match[0] * (2 if match["literal"] else 1), command)
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", "" if is_windows else "\\"
    return list(lexer)
