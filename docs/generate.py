"""Writes the reference pages from the program's own tables: `make docs` runs this."""

import argparse
import json
import re
import subprocess
import sys
import textwrap
from itertools import groupby
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "Generated from the program's tables by docs/generate.py."


def ask(program: str, command: str) -> Any:
    return json.loads(subprocess.check_output([program, "--json", "-c", command]))


def wrapped(text: str) -> str:
    paragraphs = (textwrap.fill(line, 100, break_on_hyphens=False) for line in text.splitlines())
    return "\n\n".join(paragraphs)


def markdown(text: str) -> str:
    """Keeps signs such as * and $ from being read as formatting, outside backticks."""
    parts = text.split("`")
    parts[::2] = [re.sub(r"([*$<])", r"\\\1", part) for part in parts[::2]]
    return wrapped("`".join(parts))


def commands_page(commands: list[Any], topics: dict[str, str]) -> str:
    lines = [f"<!-- {NOTICE} -->", "# Commands"]
    for name, text in topics.items():
        lines += [f"## {name.capitalize()}", markdown(text)]
    for group, members in groupby(commands, lambda command: command["group"]):
        lines.append(f"## {group}")
        for command in members:
            usage = f"{command['name']} {command['usage']}".strip()
            alias = f" (or `{command['alias']}`)" if command["alias"] else ""
            lines += [
                f"### `{usage}`{alias}",
                markdown(command["help"]),
                f"    {command['example']}",
            ]
    return "\n\n".join(lines) + "\n"


def operators_page(operators: list[Any]) -> str:
    first: dict[tuple[str, str], int] = {}
    for row in operators:
        key = row["domain"] or "ai.onnx", row["op"]
        first[key] = min(row["since"], first.get(key, row["since"]))
    lines = [
        f"<!-- {NOTICE} -->",
        "# Operators",
        wrapped(
            "Each runs with the meaning of the model's opset, from the one in brackets on. "
            "[The conformance exceptions](../tests/conformance/exceptions.txt) name what does not."
        ),
    ]
    for domain, keys in groupby(sorted(first), lambda key: key[0]):
        names = [f"{op}\0({first[domain, op]})" for _, op in keys]
        lines += [f"## {domain}: {len(names)}", wrapped(", ".join(names)).replace("\0", " ")]
    return "\n\n".join(lines) + "\n"


def roff(text: str) -> str:
    escaped = text.replace("\\", r"\e").replace("-", r"\-")
    escaped = re.sub(r"`([^`]+)`", r"\\fB\1\\fR", escaped)
    return re.sub(r"(?m)^([.'])", r"\\&\1", wrapped(escaped)).replace("\n\n", "\n.PP\n")


def manual(old: str, commands: list[Any], topics: dict[str, str]) -> str:
    lines = []
    for name, text in topics.items():
        lines += [f".SH {name.upper()}", roff(text)]
    lines.append(".SH COMMANDS")
    for group, members in groupby(commands, lambda command: command["group"]):
        lines.append(f".SS {group}")
        for command in members:
            names = ", ".join(
                rf"\fB{roff(name)}\fR" for name in (command["name"], command["alias"]) if name
            )
            usage = roff(command["usage"]).replace("\n", " ").replace("|", r"|\:")
            lines += [
                ".TP",
                f"{names} {usage}".strip(),
                roff(command["help"]).replace(".PP", ".IP"),
            ]
            lines += [".br", rf"Example: \fI{roff(command['example'])}\fR"]
    start, end = rf".\" {NOTICE}", r".\" The generated part ends here."
    return "\n".join([old[: old.index(start)] + start, *lines, old[old.index(end) :]])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--check", action="store_true", help="only say which pages are out of date")
    arguments = parser.parse_args()

    listing = ask(arguments.program, "help")
    listing["commands"] = [
        {**row, "group": command["group"]}
        for command in listing["commands"]
        for row in (command, *command.get("kinds", ()))
    ]
    topics = {
        topic["name"]: ask(arguments.program, f"help {topic['name']}")["help"]
        for topic in listing["topics"]
    }
    pages = {
        "docs/commands.md": commands_page(listing["commands"], topics),
        "docs/operators.md": operators_page(
            ask(arguments.program, "info implemented")["operators"]
        ),
        "man/onnxview.1": manual(
            (ROOT / "man/onnxview.1").read_text(), listing["commands"], topics
        ),
    }
    stale = [
        name
        for name, text in pages.items()
        if not (ROOT / name).exists() or (ROOT / name).read_text() != text
    ]
    for name in stale:
        if arguments.check:
            print(f"{name} is out of date; `make docs` writes it again")
        else:
            (ROOT / name).write_text(pages[name])
    return int(arguments.check and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
