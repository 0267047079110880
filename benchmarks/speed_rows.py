"""The rows of the speed benchmark. What several rows need is measured once."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median, quantiles

import oracle
from speed_client import PATIENCE_SECONDS, Client
from speed_scratch import HOVERED, Scratch

BACKSTORY = [sys.executable, "-P", "-m", "backstory"]
QUERIES = [
    "validate a password against common passwords",
    "resolve a url to a view",
    "escape html in a template",
    "roll back a transaction to a savepoint",
    "parse multipart file upload",
    "sign a cookie value",
    "detect changes between migrations",
    "cache key for a request",
    "send mail over smtp",
    "paginate a list of objects",
]
_STARTS, _SAVES, _SEARCH_ROUNDS = 7, 5, 5
_HOVER_GAP = 0.01
_SHOWN = "**Decision**"


@dataclass(frozen=True)
class Hovering:
    indexing: list[float]
    resting: list[float]


class Bench:
    def __init__(self, scratch: Scratch, folder: Path, runs: int, large_runs: int) -> None:
        self.scratch, self.runs, self.large_runs = scratch, runs, large_runs
        self.notes: list[str] = []
        self._folder = folder

    def cold(self) -> dict[str, str]:
        """An environment in which no cache holds anything."""
        home = Path(tempfile.mkdtemp(dir=self._folder))
        kept = {name: value for name, value in os.environ.items() if not name.startswith(("BACKSTORY_", "SEMBLE_"))}
        kept.pop("PYTHONDONTWRITEBYTECODE", None)
        folders = {f"XDG_{kind}_HOME": str(home / kind.lower()) for kind in ("CACHE", "CONFIG", "STATE")}
        return kept | folders | {"SEMBLE_MODEL_NAME": str(self.scratch.model)}

    def clone(self) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self._folder), "django")
        oracle.git(self.scratch.code("django"), "clone", "-q", ".", str(folder))
        return folder

    def ours(self, root: Path, env: dict[str, str] | None = None) -> Client:
        return Client([*BACKSTORY, "serve"], root, env or self.cold())

    def jedi(self) -> Client:
        return Client([self.scratch.program("jedi", "jedi-language-server")], self.scratch.code("django"), self.cold())

    def first_result(self, name: str, *, again: bool) -> float:
        argv, env = [*BACKSTORY, "search", QUERIES[0], "--json"], self.cold()
        seconds, cold = _run(argv, self.scratch.code(name), env)
        if not json.loads(cold):
            raise AssertionError("The search found nothing.")
        if again and _run(argv, self.scratch.code(name), env)[1] != cold:
            raise AssertionError("The cold result differs from the warm one.")
        return seconds

    def sembles_first_result(self) -> float:
        argv = [self.scratch.program("semble", "semble"), "search", QUERIES[0], ".", "--top-k", "10"]
        seconds, found = _run(argv, self.scratch.code("django"), self.cold())
        if b"password" not in found:
            raise AssertionError(f"semble found nothing: {found[:200]!r}")
        return seconds

    @cached_property
    def cold_times(self) -> tuple[float, float]:
        """Ours and semble's, by turns, after one run each that is not counted."""
        self.first_result("django", again=True), self.sembles_first_result()
        pairs = [(self.first_result("django", again=False), self.sembles_first_result()) for _ in range(self.runs)]
        ours, theirs = zip(*pairs, strict=True)
        self.notes.append(
            f"Cold runs: Backstory {_spread(ours)}, semble {_spread(theirs)}. Cold and warm results agree."
        )
        return median(ours), median(theirs)

    def megabytes(self, name: str) -> float:
        with self.ours(self.scratch.code(name)) as client:
            client.open(HOVERED[0])
            client.search(QUERIES[0]).result(PATIENCE_SECONDS)
            client.settle()
            return client.megabytes()

    @cached_property
    def django_megabytes(self) -> float:
        return self.megabytes("django")

    def hovering(self, name: str) -> Hovering:
        positions = self.scratch.positions(name)
        with self.ours(self.scratch.code(name, remembered=True)) as client:
            for path in HOVERED:
                client.open(path)
            while _SHOWN not in client.hover(*positions[0])[1]:
                _pause(client.began)
            first, indexed = time.perf_counter() - client.began, client.search(QUERIES[0])
            # A search is answered only once the index is whole.
            during = itertools.takewhile(lambda _: not indexed.done(), itertools.cycle(positions))
            indexing = [_shown_hover(client, position) for position in during]
            indexed.result()
            client.settle()
            rested = time.perf_counter() - client.began
            paused = [_shown_hover(client, position) for position in positions]
            resting = [_shown_hover(client, position, pause=False) for position in positions]  # As jedi's are taken.
            self.notes.append(
                f"With 10,000 memories on {name}: a hover showed one {first:.1f} s after the start. All was at rest "
                f"after {rested:.0f} s, in {client.megabytes():.0f} MB. The slowest of {len(indexing)} hovers while "
                f"indexing took {_time(max(indexing))}. At rest the median was {_time(median(resting))}; with a "
                f"pause before each hover, the median was {_time(median(paused))} and the p95 {_time(_p95(paused))}."
            )
        return Hovering(indexing, resting)

    @cached_property
    def django_hovering(self) -> Hovering:
        return self.hovering("django")

    @cached_property
    def jedis_hover(self) -> float:
        """Its second pass over every third of the same names, when it has parsed all that they need."""
        positions = self.scratch.positions("django")[::3]
        with self.jedi() as client:
            for path in HOVERED:
                client.open(path)
            passes = [[client.hover(*position) for position in positions] for _ in range(2)]
        return median(seconds for seconds, text in passes[1] if text)


def _run(argv: Sequence[str], root: Path, env: dict[str, str]) -> tuple[float, bytes]:
    began = time.perf_counter()
    done = subprocess.run(argv, cwd=root, env=env, capture_output=True, timeout=PATIENCE_SECONDS)
    if done.returncode:
        raise RuntimeError(done.stderr.decode(errors="replace"))
    return time.perf_counter() - began, done.stdout


def _pause(began: float) -> None:
    if time.perf_counter() - began > PATIENCE_SECONDS:
        raise TimeoutError("The server never showed what it should.")
    time.sleep(_HOVER_GAP)


def _shown_hover(client: Client, position: tuple[str, int, int], *, pause: bool = True) -> float:
    if pause:
        _pause(client.began)
    seconds, text = client.hover(*position)
    if _SHOWN not in text:
        raise AssertionError(f"The hover at {position} shows no memory.")
    return seconds


def _timed(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def _p95(times: Sequence[float]) -> float:
    return quantiles(times, n=20, method="inclusive")[-1]


def _time(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.1f} ms"


def _size(megabytes: float) -> str:
    return f"{megabytes:.0f} MB"


def _spread(times: Sequence[float]) -> str:
    return f"{_time(min(times))} to {_time(max(times))}"


def _line(what: str, ours: float, peer: str, theirs: float, target: float, unit: Callable[[float], str] = _time) -> str:
    cells = [what, unit(ours), f"{peer}: {unit(theirs)}", f"{ours / theirs:.3g}", f"{target:g} or less"]
    return f"| {' | '.join(cells)} | {'yes' if ours / theirs <= target else 'no'} |"


def _cold(bench: Bench) -> Iterator[str]:
    ours, theirs = bench.cold_times
    yield _line("Cold index of Django to the first search result", ours, "semble", theirs, 0.75)


def _start(bench: Bench) -> Iterator[str]:
    def seconds(client: Client) -> float:
        with client:
            return client.start_seconds

    pairs = [(seconds(bench.ours(bench.scratch.code("django"))), seconds(bench.jedi())) for _ in range(1 + _STARTS)]
    ours, theirs = map(median, zip(*pairs[1:], strict=True))
    yield _line("Start to the `initialize` reply", ours, "jedi", theirs, 1.3)


def _hover(bench: Bench) -> Iterator[str]:
    ours, theirs = bench.django_hovering, bench.jedis_hover
    yield _line("Hover p95, with 10,000 memories", _p95(ours.resting), "jedi's median", theirs, 1 / 8)
    yield _line("The same while indexing", _p95(ours.indexing), "jedi's median", theirs, 1)


def _search(bench: Bench) -> Iterator[str]:
    import lancedb

    env = bench.cold()
    with bench.ours(bench.scratch.code("django"), env) as client:
        client.search(QUERIES[0]).result(PATIENCE_SECONDS)
        client.settle()
        folders = Path(env["XDG_CACHE_HOME"]).rglob("*.lance")
        tables = (lancedb.connect(each.parent).open_table(each.stem) for each in folders if each.is_dir())
        table = max(tables, key=lambda table: table.count_rows())
        # Stored vectors stand for the queries', so the bare query pays for no embedding.
        vectors = table.head(len(QUERIES))["vector"].to_pylist()

        def bare(text: str, vector: list[float]) -> None:
            table.search(query_type="hybrid").vector(vector).text(text).limit(10).to_list()

        pairs = [
            (_timed(lambda text: client.search(text).result(PATIENCE_SECONDS), text), _timed(bare, text, vector))
            for _ in range(1 + _SEARCH_ROUNDS)
            for text, vector in zip(QUERIES, vectors, strict=True)
        ]
    ours, theirs = map(median, zip(*pairs[len(QUERIES) :], strict=True))
    yield _line("Warm search in a running server", ours, "a bare LanceDB hybrid query", theirs, 3)


def _save(bench: Bench) -> Iterator[str]:
    times = []
    with bench.ours(bench.clone()) as client:
        for path in HOVERED:
            client.open(path)
        client.search(QUERIES[0]).result(PATIENCE_SECONDS)
        for version, path in zip(range(1, 1 + _SAVES), itertools.cycle(HOVERED), strict=False):
            name, file = f"polish_lantern_{'abcdefghijklmnopqrstuvwxyz'[version] * 3}", client.root / path
            text = f"{file.read_text(encoding='utf-8')}\n\ndef {name}():\n    return {version}\n"
            client.settle()
            # The edit comes with the save, so that nothing can have been indexed ahead.
            began, document = time.perf_counter(), client.document(path)
            changes = [{"text": text}]
            client.tell("textDocument/didChange", textDocument=document | {"version": version}, contentChanges=changes)
            file.write_text(text, encoding="utf-8")
            client.tell("textDocument/didSave", textDocument=document)
            while all(hit["symbol"] != name for hit in client.search(name).result(PATIENCE_SECONDS)):
                _pause(began)
            times.append(time.perf_counter() - began)
    yield _line(
        "From saving a file to a search that finds it", median(times), "cold index", bench.cold_times[0], 1 / 20
    )


def _memory(bench: Bench) -> Iterator[str]:
    yield _line("Memory of all processes after indexing Django", bench.django_megabytes, "limit", 450, 1, _size)


def _large_time(bench: Bench) -> Iterator[str]:
    ours = median(bench.first_result("large", again=run == 0) for run in range(bench.large_runs))
    yield _line("Ten times the code: cold index", ours, "Django", bench.cold_times[0], 12)


def _large_memory(bench: Bench) -> Iterator[str]:
    yield _line("Ten times the code: memory", bench.megabytes("large"), "Django", bench.django_megabytes, 3, _size)


def _large_hover(bench: Bench) -> Iterator[str]:
    ours, theirs = bench.hovering("large"), bench.jedis_hover
    yield _line("Ten times the code: hover p95", _p95(ours.resting), "jedi's median on Django", theirs, 1 / 8)
    yield _line("The same while indexing", _p95(ours.indexing), "jedi's median on Django", theirs, 1)


ROWS: dict[str, Callable[[Bench], Iterator[str]]] = {
    "cold": _cold,
    "start": _start,
    "hover": _hover,
    "search": _search,
    "save": _save,
    "memory": _memory,
    "large-time": _large_time,
    "large-memory": _large_memory,
    "large-hover": _large_hover,
}
