"""Writes options.md from the fields of `Job`. Run it after changing one: uv run python docs/options.py"""

from itertools import groupby
from pathlib import Path

from clusterflow.cli.arguments import JOB_COMMANDS, option_help, takes
from clusterflow.job import flag, option_details

HEAD = """# Every option

An option is a flag, a key in a [job file](jobs.md#job-files), a Python keyword and a field of Prefect's form. The key
and the keyword are the flag's name with underscores. Algorithms that take a parameter are in brackets.
`docs/options.py` writes this page from `Job`.
"""


def page() -> str:
    lines = [HEAD]
    for group, options in groupby(option_details().items(), lambda option: option[1]["group"]):
        lines += [f"## {group}", "", "| Flag | Meaning | Commands |", "|---|---|---|"]
        for name, details in options:
            value = details["placeholder"] or "|".join(details["choices"])
            usage = "SOURCE" if name == "source" else f"{flag(name)} {value}".strip()
            commands = [command for command in JOB_COMMANDS if name == "source" or takes(command, name, group)]
            shown = "all" if len(commands) == len(JOB_COMMANDS) else ", ".join(commands)
            cells = (f"`{usage}`", option_help(name, details), shown)
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
