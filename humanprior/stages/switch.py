"""Copy a preset of params.yaml into its `study:` block, keeping the comments. Not a stage."""

import io
import re

from ruamel.yaml import YAML

from humanprior.core.atomic import keep_backup, write_text
from humanprior.errors import InputError, unknown
from humanprior.io.settings import read_yaml
from humanprior.pipeline.params import PARAMS, run

# From the key to the last indented line before the next key or comment at the margin.
_BLOCK = re.compile(r"^study:.*\n(?:(?:[ \t]*\n)*[ \t]+\S.*\n)*", re.MULTILINE)


def main(name: str) -> None:
    params, text = read_yaml(PARAMS), PARAMS.read_text(encoding="utf-8")
    presets = params["studies"]
    if name not in presets:
        raise unknown("study", name, presets)
    if params["study"] == presets[name]:
        return
    if not _BLOCK.search(text):
        raise InputError(f"{PARAMS} has no `study:` line. Restore it from version control.")
    if params["study"] not in presets.values():
        backup = keep_backup(PARAMS)
        print(f"The study block matched no preset, so the old file is kept as {backup}.")
    yaml, block = YAML(), io.StringIO()
    yaml.width = 1000
    yaml.dump({"study": yaml.load(text)["studies"][name]}, block)
    # A comment that follows the preset belongs to what comes next.
    lines = [line for line in block.getvalue().splitlines() if line.strip()[:1] not in ("", "#")]
    write_text(PARAMS, _BLOCK.sub(lambda _: "\n".join(lines) + "\n", text, count=1))


if __name__ == "__main__":
    run(main)
