"""Reads a suite file, and says which key is wrong and why."""

import difflib
import json
import tomllib
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import ValidationError

from runners.errors import InputError
from runners.suite import limits
from runners.suite.schema import Benchmark, Suite
from runners.suite.usable import check_usable, check_values
from runners.suite.variables import VarValue, resolve

SUITE_FILE = "pacewatch.toml"
_MOST_PROBLEMS = 50
Preset = Literal["vllm", "vllm-cpu", "vllm-rocm"]
PRESETS: tuple[Preset, ...] = get_args(Preset)


def preset_text(name: str) -> str:
    """A whole suite. Other presets for vLLM have their own [vars], and the rest from `vllm`."""
    text = _preset_file(name)
    if name == "vllm-cpu":
        shared = _preset_file("vllm")
        text += shared[shared.index("\n# Commands run in") :]
    elif name == "vllm-rocm":  # It has only the variables that choose a wheel.
        shared = _preset_file("vllm")
        text += shared[shared.index("\n# A benchmark whose list") :]
    return text


def _preset_file(name: str) -> str:
    return (resources.files("runners.suite") / "presets" / f"{name}.toml").read_text("utf-8")


def read_suite_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(limits.MOST_BYTES + 1)
        check_suite_size(len(content), str(path))
        return decode_suite(content, str(path))
    except OSError as error:
        raise InputError(f"cannot read the suite file {path}: {error.strerror}") from None


def check_suite_size(size: int, source: str) -> None:
    if size > limits.MOST_BYTES:
        raise InputError(f"{source}: {limits.TOO_LARGE}")


def decode_suite(content: bytes, source: str) -> str:
    """TOML is UTF-8, but Windows editors add a byte order mark and PowerShell writes UTF-16."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}: line {line} is not UTF-8; save the file as UTF-8") from None


def parse_suite(
    text: str,
    source: str = SUITE_FILE,
    overrides: Mapping[str, VarValue] | None = None,
    *,
    stored: bool = False,
) -> Suite:
    """`overrides` replace the defaults in `[vars]`.

    A suite that a server has `stored` is spared the checks that may have been added since.
    """
    try:
        if stored:
            document = resolve(tomllib.loads(text), overrides or {})
            return Suite.model_validate(document)
        limits.check_text(text, overrides or {})
        document = tomllib.loads(text)
        check_values(document)
        check_values(dict(overrides or {}), ("vars",))
        document = resolve(document, overrides or {})
        limits.check_cases(document)
        check_values(document)
        suite = Suite.model_validate(document)
        check_usable(suite)
        return suite
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{source} is not valid TOML: {error}") from None
    except ValidationError as error:
        problems = [_describe(problem, document) for problem in error.errors()[:_MOST_PROBLEMS]]
        if overrides:  # The wrong value may be one of these, and so not in the file at all.
            problems.append(f"These variables are overridden: {', '.join(overrides)}")
        raise InputError("\n  ".join([f"{source} is not a valid suite:", *problems])) from None
    except ValueError as error:
        # Python's own message about a very long number tells the user to change a Python setting.
        why = "a number has too many digits" if "set_int_max_str_digits" in str(error) else error
        raise InputError(f"{source}: {why}") from None


def _describe(problem: Mapping[str, Any], document: dict[str, Any]) -> str:
    path = list(problem["loc"])
    place = ""
    if path[0] == "benchmark" and len(path) > 1:
        table = document["benchmark"][path[1]]
        name = table.get("name") if isinstance(table, dict) else None
        place = f"benchmark {name!r}: " if name else f"benchmark {path[1] + 1}: "
        path = path[3:]  # After the index comes the kind, which pydantic adds.
    if problem["type"].startswith("union_tag"):
        path = ["kind"]
    key = ".".join(str(part) for part in path)
    return f"{place}{key}: {_reason(problem)}" if key else f"{place}{_reason(problem)}"


def _reason(problem: Mapping[str, Any]) -> str:
    match problem["type"]:
        case "extra_forbidden":
            *table, key = problem["loc"]
            near = difflib.get_close_matches(key, _keys_of(table), n=1)
            return f"unknown key; did you mean {near[0]}?" if near else "unknown key"
        case "missing" | "union_tag_not_found":
            return "this key is required"
        case "union_tag_invalid":
            return (
                f"expected one of {problem['ctx']['expected_tags']}, not {problem['ctx']['tag']!r}"
            )
        case "value_error":
            return str(problem["ctx"]["error"])
        case "list_type" if problem["loc"] == ("benchmark",):
            return "write each one as [[benchmark]], with double brackets"
    message: str = problem["msg"]
    return f"{message[0].lower()}{message[1:]} (got {problem['input']!r:.60})"


def _keys_of(table: Sequence[str | int]) -> list[str]:
    """The keys that the suite, one of its own tables or a benchmark may have."""
    kinds = get_args(get_args(Benchmark)[0])
    match table:
        case []:
            return list(Suite.model_fields)
        case ["needs" | "install" as name]:
            return list(type(getattr(Suite(), name)).model_fields)
        case ["benchmark", _, kind]:
            (model,) = (k for k in kinds if kind in get_args(k.model_fields["kind"].annotation))
            return list(model.model_fields)
    return []
