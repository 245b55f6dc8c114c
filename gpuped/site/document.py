"""A YAML file whose values know their lines, and which can be changed without being reformatted.

Every scalar is read as text, so a password of `0123` or a camera named `no` stays as it was typed.
A change replaces only the characters of one entry. Comments among them move to the line above, and
so does the old text if it held a `${VARIABLE}`.
"""

import copy
import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from gpuped.errors import InputError

MOST_VALUES = 200_000  # with aliases spelled out
Keys = Sequence[str | int]  # the way from the top of the file to a value

# Braces would end a value inside `{...}`, so a variable's are swapped for private characters.
_VARIABLE, _MASKED = re.compile(r"\$\{(\w+)\}"), re.compile(r"\$\ue000(\w+)\ue001")
_NULLS = ("", "~", "null")
_QUOTE_IT = "put quotes round a value that starts with *, & or !"


class Mistake(NamedTuple):
    """Its words repeat no value from the file, as that may be a secret."""

    line: int
    keys: Keys
    problem: str

    def __str__(self) -> str:
        key = ".".join(key for key in self.keys if isinstance(key, str))
        return f"line {self.line}: {key}{': ' * bool(key)}{self.problem}"


class Mistakes(InputError):
    def __init__(self, *mistakes: Mistake) -> None:
        self.mistakes = sorted(mistakes, key=lambda mistake: mistake.line)
        super().__init__("; ".join(map(str, self.mistakes)))


def _mistake(line: int, keys: Keys, problem: str) -> Mistakes:
    return Mistakes(Mistake(line, keys, problem))


class _Composer(yaml.BaseLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        is_alias = isinstance(event, yaml.AliasEvent)
        is_unknown = is_alias and event.anchor not in self.anchors
        is_only_anchor = event.anchor and getattr(event, "value", None) == ""
        if is_unknown or is_only_anchor or getattr(event, "tag", None):
            raise _mistake(event.start_mark.line + 1, (), _QUOTE_IT)
        node: Any = super().compose_node(parent, index)
        if is_alias:  # it stands where the alias does, and is replaced as a whole
            node = copy.copy(node)
            node.start_mark, node.end_mark, node.tag = event.start_mark, event.end_mark, "alias"
        return node


class Document:
    """Its text never changes: `put`, `rename` and `remove` return another document."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._masked = _VARIABLE.sub("$\ue000\\1\ue001", text).replace("\xa0", " ")  # if pasted
        self._newline = "\r\n" if "\r\n" in text else "\n"
        try:
            self._root = yaml.compose(self._masked, _Composer)
        except yaml.MarkedYAMLError as error:
            raise _not_yaml(error) from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise _mistake(line, (), "it has a control character; save it as UTF-8") from None
        except RecursionError:
            raise _mistake(1, (), "it is nested too deeply") from None

    def values(self, environment: Mapping[str, str] = os.environ) -> Any:
        """Return dictionaries, lists, text and None, with the variables filled in."""
        count = 0

        def value_of(node: Node, keys: Keys) -> Any:
            nonlocal count
            if (count := count + 1) > MOST_VALUES or len(keys) > 16:
                raise _mistake(_line(node), (), "it holds too many values, or holds itself")
            if isinstance(node, SequenceNode):
                return [value_of(item, (*keys, index)) for index, item in enumerate(node.value)]
            if isinstance(node, ScalarNode):
                is_null = not node.style and node.value in _NULLS
                return None if is_null else _filled(node, keys, environment)
            own: dict[str, Any] = {}
            for key, value in node.value:
                if not isinstance(key, ScalarNode):
                    raise _mistake(_line(key), keys, "a key must be a name")
                if (name := _filled(key, keys, environment)) in own:
                    raise _mistake(_line(key), (*keys, name), "it is given twice")
                own[name] = value_of(value, (*keys, name))
            merged = own.pop("<<") if isinstance(own.get("<<"), dict) else {}
            return merged | own

        return self._root and value_of(self._root, ())

    def line_of(self, keys: Keys) -> int:
        """Return the line of an entry, or else of the nearest one that would hold it."""
        for length in range(len(keys), 0, -1):
            if entry := self._entry(keys[:length]):
                return _line(entry[0])
        return 1

    def has_entries_at(self, keys: Keys) -> bool:
        """Return whether a mapping is written out there, and not as an alias or a list."""
        entry = self._entry(keys)
        return bool(entry and isinstance(entry[1], MappingNode) and entry[1].tag != "alias")

    def put(self, keys: Keys, value: Any) -> "Document":
        """Set or add an entry, in a mapping that is written out."""
        parent = self._mapping(keys[:-1])
        if entry := self._entry(keys):
            key, old = entry
            text = self._spelled(value, parent)
            return self._replaced(key.end_mark.index, _end(old), text)
        text = _flow(keys[-1]) + self._spelled(value, parent)
        if not parent.flow_style:
            at = self._end_of_line(_end(parent))
            return self._replaced(at, at, self._newline + _indent(parent) + text)
        at = _end(parent.value[-1][1]) if parent.value else _end(parent) - 1
        return self._replaced(at, at, f", {text}" if parent.value else text)

    def rename(self, keys: Keys, name: str) -> "Document":
        key, _ = self._entry(keys) or _not_written_out(keys)
        return self._replaced(key.start_mark.index, key.end_mark.index, _flow(name))

    def remove(self, keys: Keys) -> "Document":
        parent = self._mapping(keys[:-1])
        key, value = entry = self._entry(keys) or _not_written_out(keys)
        start, end, index = key.start_mark.index, _end(value), parent.value.index(entry)
        if not parent.flow_style:  # a comment after it stays, on a line of its own
            end = re.compile(r"[ \t]*").match(self.text, end).end()  # type: ignore[union-attr]
            if end == self._end_of_line(end):
                start, end = self._start_of_line(start), end + len(self._newline)
        elif index + 1 < len(parent.value):
            end = parent.value[index + 1][0].start_mark.index
        elif index:
            start = _end(parent.value[index - 1][1])
        else:
            end = _end(parent) - 1
        return self._replaced(start, end, "")

    def _entry(self, keys: Keys) -> tuple[Node, Node] | None:
        entry = self._root, self._root
        for name in keys:
            node = entry[1]
            if not isinstance(node, MappingNode) or node.tag == "alias":
                return None
            if not (named := [pair for pair in node.value if pair[0].value == name]):
                return None
            entry = named[0]
        return entry

    def _mapping(self, keys: Keys) -> Any:
        entry = self._entry(keys)
        return entry[1] if entry and self.has_entries_at(keys) else _not_written_out(keys)

    def _spelled(self, value: Any, parent: MappingNode) -> str:
        """Return what follows a key. Outside braces, each entry of a mapping gets a line."""
        if parent.flow_style or not (value and isinstance(value, dict)):
            return f": {_flow(value)}"
        start = f"{self._newline}{_indent(parent)}  "
        return ":" + "".join(f"{start}{_flow(key)}: {_flow(item)}" for key, item in value.items())

    def _replaced(self, start: int, end: int, text: str) -> "Document":
        kept = self._comments(start, end)
        if _VARIABLE.search(old := self.text[start:end]):
            kept.append(f"# was {' '.join(old.lstrip(':').split())}")
        top = self._start_of_line(start)
        line = self.text[top : self._end_of_line(top)]
        indent = line[: len(line) - len(line.lstrip(" "))]
        above = "".join(indent + comment + self._newline for comment in kept)
        return Document(self.text[:top] + above + self.text[top:start] + text + self.text[end:])

    def _comments(self, start: int, end: int) -> list[str]:
        """They are what lies between tokens."""
        comments, at = [], start
        for token in yaml.scan(self._masked):
            if at < (until := min(token.start_mark.index, end)):
                comments += re.findall(r"#[^\r\n]*", self.text[at:until])
            at = max(at, token.end_mark.index)
        return comments

    def _start_of_line(self, at: int) -> int:
        return self.text.rfind("\n", 0, at) + 1

    def _end_of_line(self, at: int) -> int:
        return at + len(self.text[at:].partition("\n")[0].removesuffix("\r"))


def _not_yaml(error: yaml.MarkedYAMLError) -> Mistakes:
    mark, opened = error.problem_mark, error.context_mark
    problem = re.sub(r"(found|got|character) '(?!<)[^']*'", r"\1 '…'", error.problem or "")
    if "'\\t'" in (error.problem or ""):
        problem = "it has a tab; use spaces"
    if opened and mark and opened.line != mark.line:
        problem += f", {error.context} from line {opened.line + 1}"
    return _mistake(mark.line + 1 if mark else 1, (), f"it is not YAML: {problem}")


def _not_written_out(keys: Keys) -> Any:
    raise InputError(f"{'.'.join(map(str, keys))} is not written out in the file; change it there")


def _filled(node: ScalarNode, keys: Keys, environment: Mapping[str, str]) -> str:
    if "${" in node.value:
        raise _mistake(_line(node), keys, "write a variable as ${NAME}")
    try:
        return _MASKED.sub(lambda found: environment[found[1]], node.value)
    except KeyError as error:
        raise _mistake(_line(node), keys, f"the variable {error.args[0]} is not set") from None


def _line(node: Node) -> int:
    return node.start_mark.line + 1


def _end(node: Any) -> int:
    """Return where a value's own text ends, before any comments and blank lines."""
    if isinstance(node, ScalarNode) or node.flow_style or node.tag == "alias":
        return node.end_mark.index - (getattr(node, "style", None) in ("|", ">"))
    return _end(node.value[-1][1] if isinstance(node, MappingNode) else node.value[-1])


def _indent(mapping: MappingNode) -> str:
    return " " * mapping.value[0][0].start_mark.column


def _flow(value: Any) -> str:
    """Return a value as one line of YAML."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if not isinstance(value, str):
        return f"{value:.10g}"
    is_plain = re.fullmatch(r"[^\W\d]([\w .-]*\w)?", value) and yaml.safe_load(value) == value
    return value if is_plain else json.dumps(value, ensure_ascii=False)
