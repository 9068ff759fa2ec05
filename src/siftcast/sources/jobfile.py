"""From a YAML file to a validated job."""

import glob
import os
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import SecretStr

from siftcast.core.errors import UsageError
from siftcast.core.spec.job import Job
from siftcast.core.spec.source import Source
from siftcast.sources.settings import checked

MAX_BYTES = 1_000_000

_VARIABLE = re.compile(r"\$\{(\w+)\}")
# Braces would end a YAML mapping such as {path: ${DATA}}, so private-use characters stand in for them while parsing.
_HELD_VARIABLE = re.compile("\ue000(\\w+)\ue001")
_SQLITE_FILE = re.compile(r"(sqlite(?:\+\w+)?:///)(?!file:|:memory:)(.+)")


class _Loader(yaml.SafeLoader):
    """YAML in which only JSON's scalars have types, so that ``NO``, ``on``, ``007`` and ``12:30`` stay text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_text(self, node: yaml.ScalarNode) -> str:
        def look_up(match: re.Match[str]) -> str:
            if match[1] not in os.environ:
                raise UsageError(f"line {node.start_mark.line + 1} needs ${{{match[1]}}}; set it in the environment")
            return os.environ[match[1]]

        return _HELD_VARIABLE.sub(look_up, node.value)


for _tag, _pattern in {
    "bool": "true|false|True|False|TRUE|FALSE",
    "null": "null|~|",
    "int": r"-?(0|[1-9]\d*)",
    "float": r"-?((0|[1-9]\d*)(\.\d+)?|\.\d+)([eE][-+]?\d+)?",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)
_Loader.add_constructor("tag:yaml.org,2002:str", _Loader.construct_text)


def load_job(path: Path | str) -> Job:
    """Read a job file. Its sources' paths come back absolute, so the working folder no longer matters."""
    path = Path(path)
    try:
        job = checked(Job, _parse(path))
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    folder = path.absolute().parent
    return job.model_copy(update={name: _anchored(value, folder) for name, value in job if isinstance(value, Source)})


def _parse(path: Path) -> dict[str, Any]:
    not_a_job = "not a job file, which is YAML with name, source and horizon; `siftcast init FILE` writes one"
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(not_a_job)
        text = _VARIABLE.sub("\ue000\\1\ue001", path.read_text(encoding="utf-8-sig"))
        settings = yaml.load(text, _Loader)
    except FileNotFoundError:
        raise UsageError("no such job file; check the path, or write one with `siftcast init FILE`") from None
    except OSError as error:
        raise UsageError(f"cannot be read ({error.strerror}); name a job file that you may read") from None
    except UnicodeDecodeError, yaml.reader.ReaderError:
        raise UsageError("not UTF-8 text; save the job file as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cure = "indent with spaces, and put quotes round text that holds * # or a colon"
        raise UsageError(f"line {line}: {error.problem}; {cure}") from None
    if not isinstance(settings, dict):
        raise UsageError(not_a_job)
    # A key left blank, such as a section with every line commented out, takes its default.
    return {key: value for key, value in settings.items() if value is not None}


def _anchored(source: Source, folder: Path) -> Source:
    if source.path:
        base = Path(glob.escape(str(folder))) if glob.has_magic(source.path) else folder
        return source.model_copy(update={"path": str(base / Path(source.path).expanduser())})
    if source.database and (match := _SQLITE_FILE.fullmatch(source.database.get_secret_value())):
        return source.model_copy(update={"database": SecretStr(f"{match[1]}{folder / match[2]}")})
    return source
