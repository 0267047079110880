"""All the decision records of a workspace, as memories."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from urllib.parse import unquote

from backstory.code.codebase import Codebase
from backstory.code.symbols import Place
from backstory.memory.decisions.mentions import MentionResolver
from backstory.memory.decisions.parser import DecisionRecord, read_record
from backstory.memory.decisions.paths import SUFFIXES, id_of, is_filed_as_record, may_be_record, name_of, number_of
from backstory.memory.parser import InvalidFile, refuse_conflicts, unreadable_is_invalid
from backstory.memory.record import Anchor, FileProblem, Home, Memory, MemoryLink, Status
from backstory.system.files import Stamp, is_inside, stamp
from backstory.system.text import decode, hex_digest

_MAX_BYTES = 500_000
_NOT_CODE = (*SUFFIXES, ".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf")


class DecisionRecords:
    """Finds and parses the records.

    While nothing changes, `refresh` costs one `stat` for each document and, given any record, each source.
    """

    def __init__(self, code: Codebase, base: str) -> None:
        self.code = code
        self.base = base
        """The code's place in the repository. Ids are made from the top, so that they are the same from any folder."""
        self.names = MentionResolver(code)
        self.by_path: dict[str, DecisionRecord] = {}
        self.memories: dict[str, Memory] = {}
        """By path."""
        self.problems: tuple[FileProblem, ...] = ()
        """The records that could not be read."""
        self._documents: dict[str, tuple[Stamp | None, DecisionRecord | FileProblem | None]] = {}

    def refresh(self) -> None:
        documents = {}
        for path in filter(may_be_record, self.code.files()):
            now, known = stamp(self.code.root / path), self._documents.get(path)
            documents[path] = known if known and known[0] == now else (now, self._read(path))
        self._documents = documents
        self.problems = tuple(found for _, found in documents.values() if isinstance(found, FileProblem))
        records = {path: found for path, (_, found) in sorted(documents.items()) if isinstance(found, DecisionRecord)}
        if (records and self.names.refresh()) or records != self.by_path:
            self.by_path, self.memories = records, self._memories(records)

    def _read(self, path: str) -> DecisionRecord | FileProblem | None:
        """A fault is told only of what is filed as a record or reads as one. Other documents are not our affair."""
        file, record = self.code.root / path, None
        try:
            with unreadable_is_invalid():
                # A link to a record is not a second record.
                if file.is_symlink() or not file.is_file() or not is_inside(self.code.root, file):
                    return None
                if file.stat().st_size > _MAX_BYTES:
                    raise InvalidFile(
                        1, "it is larger than 500 kB; move its images or appendices to files of their own"
                    )
                data = file.read_bytes()
                record = read_record(path, decode(data, errors="replace"))
                refuse_conflicts(decode(data))
                return record
        except InvalidFile as error:
            if record or is_filed_as_record(path):
                return FileProblem(path, error.line, f"this decision record is left out, because {error}")
        return None

    def _memories(self, records: Mapping[str, DecisionRecord]) -> dict[str, Memory]:
        ids, links, anchors = _ids(records, self.base), _links(records), self._anchors(records)
        # A proposal, or a rejected one, replaces nothing.
        superseded = {
            old
            for new, found in links.items()
            for kind, old in found
            if kind == "supersedes" and records[new].status in (Status.ACTIVE, Status.SUPERSEDED)
        }
        return {
            path: Memory(
                id=ids[path],
                title=record.title,
                body=record.body,
                type="decision",
                timestamp=record.timestamp,
                tags=record.tags,
                status=Status.SUPERSEDED if path in superseded else record.status,
                anchors=tuple(map(Anchor, anchors[path])),
                links=tuple(MemoryLink(kind, ids[other]) for kind, other in sorted(links[path])),
                extra={"summary": record.summary, **record.written.front_matter()},
                home=Home.RECORD,
                filename=str(self.code.root / path),
            )
            for path, record in records.items()
        }

    def _anchors(self, records: Mapping[str, DecisionRecord]) -> dict[str, list[Place]]:
        named = {
            path: dict.fromkeys(filter(None, (self.names.place(mention, path) for mention in record.mentions)))
            for path, record in records.items()
        }
        counts = Counter(place for places in named.values() for place in places)
        files = set(self.code.files())

        def is_telling(place: Place) -> bool:
            if place.path in files:
                return not place.path.lower().endswith(_NOT_CODE)
            is_everywhere = counts[place] > max(2, len(records) / 2)
            holds_records = any(posixpath.dirname(path) == place.path for path in records)
            return not (is_everywhere or holds_records or (counts[place] > 1 and self.names.is_root(place)))

        telling = set(filter(is_telling, counts))
        return {path: [place for place in places if place in telling] for path, places in named.items()}


def _ids(records: Mapping[str, DecisionRecord], base: str) -> dict[str, str]:
    ids: dict[str, str] = {}
    for path in records:
        id = id_of(base + path)
        ids[f"{id}-{hex_digest(base + path, 4)}" if id in ids else id] = path
    return {path: id for id, path in ids.items()}


def _links(records: Mapping[str, DecisionRecord]) -> dict[str, set[tuple[str, str]]]:
    """For each record, the kinds and paths of its links, whichever of the two records states them."""
    links: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for path, record in records.items():
        for relation in record.stated_links:
            for other in filter(None, (_meant(written, path, records) for written in relation.others)):
                new, old = (other, path) if relation.is_passive else (path, other)
                links[new].add((relation.kind, old))
    return links


def _meant(written: str, by: str, records: Mapping[str, DecisionRecord]) -> str | None:
    """The record that another means by an address, a label or a number. One in its own folder comes first."""
    address, folder = unquote(written).partition("#")[0], posixpath.dirname(by)
    others = [path for path in records if path != by]
    if (linked := posixpath.normpath(posixpath.join(folder, address))) in others:
        return linked
    number = re.fullmatch(r"(?:(?:m?adr|decision|record)[-_ #]*)?(\d{1,20})", written, re.IGNORECASE)
    found = [path for path in others if written in records[path].labels] or [
        path for path in others if (number_of(path) == int(number[1]) if number else name_of(path) == name_of(address))
    ]
    # An address on the web may be that of another project's record of the same name.
    found = [path for path in found if "://" not in address or address.endswith(path)]
    found = [path for path in found if posixpath.dirname(path) == folder] or found
    return found[0] if len(found) == 1 else None
