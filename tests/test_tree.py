"""Rules for the source as a whole."""

import ast
import collections
import inspect
import subprocess
import sys
from pathlib import Path

import feedline as fl
from feedline.loader.loader import LoaderOptions

SOURCE = Path(fl.__file__).parent


def test_a_class_name_means_one_thing():
    homes = collections.defaultdict(list)
    for path in SOURCE.rglob("*.py"):
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(path.relative_to(SOURCE))
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_the_loader_s_overloads_have_all_its_arguments():
    typed_apart = {"data", "batch_size", "labels", "backend", "postprocess"}
    assert {*LoaderOptions.__annotations__, *typed_apart} == {
        *inspect.signature(fl.Loader).parameters
    }


PROGRAM = """
import feedline as fl
data = fl.read("x", on_error="skip")
reveal_type(data.split("user", [0.9, 0.1]))
reveal_type(data.split("user", {"train": 1.0}))
reveal_type(data.features)
reveal_type(next(iter(fl.Loader(data, 8, shuffle=True))))
reveal_type(next(iter(fl.Loader(data, 8, labels="y"))))
fl.Loader(data, 8, backend="troch")
"""


def test_a_type_checker_knows_the_choices_and_the_results():
    command = [sys.executable, "-m", "mypy", "--config-file=", "--ignore-missing-imports"]
    command += ["--follow-imports=silent", "--no-site-packages", "-c", PROGRAM]
    checked = subprocess.run(
        command, capture_output=True, text=True, env={"MYPYPATH": SOURCE.parent}
    )
    said = collections.defaultdict(str)
    for line in checked.stdout.splitlines()[:-1]:
        said[int(line.split(":")[1])] += line
    expected = ["error", "tuple[", "dict[", "Features | None", ".Batch", "tuple[", "error"]
    assert all(words in said[number] for number, words in enumerate(expected, 3)), checked.stdout
