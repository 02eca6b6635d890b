"""Reads the profiles: the operator's own, and then those that come with crawld."""

import hashlib
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from crawld.config.binder import Binder
from crawld.config.tree import MAX_SIZE, Malformed, YamlNode, read_documents
from crawld.model.errors import Invalid
from crawld.model.profile import AUTO, NONE, Profile
from crawld.model.units import format_size, quoted
from crawld.model.values import parse_name
from crawld.model.work import Run

BUILT_IN = Path(__file__).with_name("profiles")
BUILT_IN_AS_JSON = BUILT_IN / "all.json"  # scripts/pack-profiles writes it
MOST_BYTES = 200_000  # of all of them, which go to a parser with each page


def files_of(folder: str | None) -> dict[str, Path]:
    """By name, in the order in which they are tried. Raises Invalid."""
    files: dict[str, Path] = {}
    for each in (Path(folder), BUILT_IN) if folder else (BUILT_IN,):
        try:
            paths = sorted(each.iterdir())
        except OSError as error:
            raise Invalid(f"profiles: {each}: {error.strerror}") from None
        for path in paths:
            if path.suffix.lower() in (".yaml", ".yml") and not path.name.startswith("."):
                first = files.setdefault(path.stem.lower(), path)
                if first != path and first.parent == each:
                    raise Invalid(f"{path}: {first.name} has the same name; keep one")
    return files


def check_name(name: str, folder: str | None) -> None:
    """Of a job's `profile`. Raises Invalid."""
    if name not in (AUTO, NONE) and name not in (names := files_of(folder)):
        known = ", ".join([AUTO, NONE, *names])
        raise Invalid(f"there is no profile {quoted(name)}; give one of {known}")


class Profiles:
    """All that there were when it was made. Raises Invalid with each problem in them."""

    def __init__(self, folder: str | None) -> None:
        self.by_name: dict[str, Profile] = {}
        problems = []
        for name, path in files_of(folder).items():
            try:
                read = _built_in()[name] if path.parent == BUILT_IN else read_profile(path)
                self.by_name[name] = replace(read, name=name)
            except Invalid as error:
                problems.append(str(error))
        if problems:
            raise Invalid("\n".join(problems))
        self._chosen = {name: _packed({name: each}) for name, each in self.by_name.items()}
        self._chosen |= {AUTO: _packed(self.by_name), NONE: (b"", "")}
        if len(self._chosen[AUTO][0]) > MOST_BYTES:
            raise Invalid(f"profiles: {folder} has over {format_size(MOST_BYTES)}; remove some")

    def check(self, name: str) -> None:
        if name not in self._chosen:
            raise Invalid(
                f"this node has no profile {quoted(name)}; see `profiles` in its settings"
            )

    def give_to(self, run: Run) -> Run:
        """They join its signature, so that pages are read afresh once one has been edited."""
        packed, digest = self._chosen.get(run.job.profile, (b"", ""))
        return replace(run, profiles=packed, signature=run.signature + digest)


def read_profile(path: Path) -> Profile:
    binder = Binder(str(path))
    documents = []
    try:
        if parse_name(path.stem).lower() in (AUTO, NONE):
            raise ValueError("that name has a meaning of its own; rename the file")
        with path.open("rb") as file:
            documents = read_documents(file.read(MAX_SIZE + 1))
    except (OSError, ValueError) as error:
        raise Invalid(f"{path}: {getattr(error, 'strerror', error)}") from None
    except Malformed as error:
        binder.problem("", str(error), error.line)
    if len(documents) > 1:
        binder.problem("", "a profile is one document; remove the ---", documents[1].line)
    binder.raise_problems()
    profile: Profile = binder.bind(documents[0] if documents else YamlNode(1, pairs=[]), Profile)
    if not profile.marks and not binder.faulted("marks"):
        binder.problem("marks", "is missing; give a selector that only this product's pages match")
    uses = (profile.sitemaps, profile.feeds, profile.feed_entries, profile.extract.red_links)
    if profile.base and not any(uses):
        binder.problem("base", "has no effect without sitemaps, feeds or a pattern that uses it")
    binder.raise_problems()
    return profile


@cache
def _built_in() -> dict[str, Profile]:
    """Loading YAML's library and the checks' would add a tenth to a short command's time."""
    return msgspec.json.decode(BUILT_IN_AS_JSON.read_bytes(), type=dict[str, Profile])


def _packed(profiles: dict[str, Profile]) -> tuple[bytes, str]:
    packed = msgspec.msgpack.encode(profiles)
    return packed, hashlib.sha256(packed).hexdigest()[:16]
