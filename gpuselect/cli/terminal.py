"""Messages for a person at a terminal."""

import re
import sys

# The library's messages name its own parameters.
_AS_OPTIONS = {
    r'\btask="(\w+)"': r"--task \1",
    r"\btask=(?=\.)": "--task",
    r"\bgroups=(?=['\"])": "--groups ",
    r"by sorting the rows and passing cv=TimeSeriesSplit\(\)": "with --by-time COLUMN",
    r"\bdevice=\"([\w:]+)\"": r"--device \1",
    r"^The 'time_budget' parameter of select": "--budget",
    r"^The 'random_state' parameter of select": "--seed",
    r"^The 'n_jobs' parameter of select": "--jobs",
    r"^The '(\w+)' parameter of (select|read_table)": r"--\1",
    r"^cv (puts rows of one group .*?\.) .*": r"--by-time \1 Give it or --groups, and not both.",
    r"pass types=\{(.+): 'ignore'\}": r"give --drop \1",
    r"^X has": "The table has",
}


def in_own_words(message: str) -> str:
    for pattern, option in _AS_OPTIONS.items():
        message = re.sub(pattern, option, message)
    return message


def tell(kind: str, message: object) -> None:
    """One line on standard error, in which a file's text cannot steer the terminal."""
    words = " ".join(in_own_words(str(message)).split())
    line = re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", words)
    print(f"gpuselect: {kind}: {line}", file=sys.stderr)
