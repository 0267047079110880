"""Running a test, a script or a snippet under a tool."""

from __future__ import annotations

import ast
import builtins
import contextlib
import importlib.util
import sys
import traceback
import unittest
from pathlib import Path
from types import ModuleType
from typing import Any

from ..single_process import SingleProcess
from .scene import SNIPPET, Refusal, Scene, Tool


def run(scene: Scene, tool: Tool, kind: str, text: str, arguments: list[str]) -> None:
    if kind in ("script", "snippet"):
        _run_program(scene, tool, kind, text, arguments)
        return
    sys.path.insert(0, str(scene.root))  # As `python -m` does.
    if tool.watches_imports:
        tool.start()
    if kind == "test" and importlib.util.find_spec("pytest"):
        _run_pytest(scene, tool, text, arguments)
    else:
        if arguments:
            scene.notice("The arguments were not used, because unittest ran the test.")
        _run_unittest(scene, tool, text if kind == "dotted-test" else _dotted(scene, text))


def importable(scene: Scene, path: str) -> str:
    """The module's name. Its top folder is put on the path."""
    file = scene.root / path
    top = file.parent
    while (top / "__init__.py").is_file() and top != top.parent:
        top = top.parent
    if str(top) not in sys.path:
        sys.path.insert(0, str(top))
    parts = file.relative_to(top).with_suffix("").parts
    return ".".join(parts[:-1] if parts[-1] == "__init__" else parts)


def _dotted(scene: Scene, test: str) -> str:
    path, *names = test.split("::")
    if (scene.root / path).is_dir():
        raise Refusal(f"{sys.executable} has no pytest to find the tests in {path}. Name one test, or give --python.")
    return ".".join([importable(scene, path), *names])


def _run_program(scene: Scene, tool: Tool, kind: str, text: str, arguments: list[str]) -> None:
    is_script = kind == "script"
    filename = str(scene.root / text) if is_script else SNIPPET
    try:
        tree = ast.parse(Path(filename).read_bytes() if is_script else text, filename)
        last = tree.body.pop() if not is_script and tree.body and isinstance(tree.body[-1], ast.Expr) else None
        body = compile(tree, filename, "exec", dont_inherit=True)
        closing = isinstance(last, ast.Expr) and compile(
            ast.Expression(last.value), filename, "eval", dont_inherit=True
        )
    except (SyntaxError, ValueError) as error:
        raise Refusal(f"The {kind} is not valid Python {sys.version.split()[0]}: {error}. Correct it.") from error
    if is_script:
        scene.include(text)
    sys.path.insert(0, str(Path(filename).parent if is_script else scene.root))
    if (scene.root / "src").is_dir():  # A project that is not installed; one that is comes first.
        sys.path.append(str(scene.root / "src"))
    while True:
        module = sys.modules["__main__"] = ModuleType("__main__")
        scope = vars(module)
        scope.update({"__builtins__": builtins}, **({"__file__": filename} if is_script else {}))
        sys.argv[:] = [text if is_script else "-c", *arguments]
        value = None
        failure: BaseException | None = None
        tool.start()
        try:
            exec(body, scope)
            value = eval(closing, scope) if closing else None
        except SystemExit as leaving:
            failure = leaving if leaving.code else None
        except BaseException as error:  # noqa: BLE001 - How it fails is the result.
            failure = error
        if failure:
            scene.fail(failure)
        scene.answer.setdefault("ending", "passed")
        tool.stop()
        scene.values.note(scope, 2)
        scene.answer["value"] = None if value is None else scene.values.whole(value)
        if not tool.again():
            return


def _run_unittest(scene: Scene, tool: Tool, name: str) -> None:
    class Result(unittest.TestResult):
        def addError(self, test: Any, raised: Any) -> None:
            scene.fail(raised[1])

        def addFailure(self, test: Any, raised: Any) -> None:
            scene.fail(raised[1])

        def addSubTest(self, test: Any, subtest: Any, raised: Any) -> None:
            if raised:
                scene.fail(raised[1])

    while True:
        loader, result = unittest.TestLoader(), Result()
        try:
            suite = loader.loadTestsFromName(name)
        except Exception as error:  # noqa: BLE001 - Importing the tests runs the project's code.
            loader.errors.append("".join(traceback.format_exception_only(type(error), error)))  # type: ignore[arg-type]
        if loader.errors or not suite.countTestCases():
            why = str(loader.errors[0]).strip().rpartition("\n")[2] if loader.errors else "it holds no test case"
            advice = "" if importlib.util.find_spec("pytest") else f" {sys.executable} has no pytest; see --python."
            raise Refusal(f"{name} is no file, and no test that unittest can load: {why}. Check the name.{advice}")
        count = suite.countTestCases()
        tool.start()
        suite.run(result)
        if len(result.skipped) >= count:
            scene.answer.update(ending="skipped", error=result.skipped[0][1])
        scene.answer.setdefault("ending", "passed")
        tool.stop()
        if not tool.again():
            return


def _run_pytest(scene: Scene, tool: Tool, test: str, arguments: list[str]) -> None:
    plugin = _Plugin(scene, tool)
    options = ["-q", "-s", "--tb=no", "--color=no", "-o", f"cache_dir={scene.folder / 'cache'}"]
    # Its own words would bury the program's. They are kept for when it cannot run the test.
    with (scene.folder / "pytest").open("w+", encoding="utf-8") as said:
        with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
            importlib.import_module("pytest").main([*options, test, *arguments], plugins=[plugin, SingleProcess()])
        said.seek(0)
        lines = [line.strip() for line in said.read(100_000).splitlines()]
    if "ending" not in scene.answer:
        errors = [line for line in [*plugin.errors, *lines] if line.startswith("E ") or "error:" in line.lower()]
        why = next((line[1:].strip() for line in reversed(errors) if line.startswith("E ")), "")
        why = why or (errors[-1] if errors else "no test was collected")
        if why.startswith("ERROR: not found"):
            raise Refusal(f"pytest finds no {test}. Check the id.")
        raise Refusal(f"pytest cannot run {test}: {why}. Check the id and --python.")


class _Plugin:
    def __init__(self, scene: Scene, tool: Tool) -> None:
        self.scene, self.tool = scene, tool
        self.errors: list[str] = []
        self._streams = sys.stdout, sys.stderr

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.errors += str(report.longrepr).splitlines()
        elif report.skipped:
            self.scene.answer.setdefault("ending", "skipped")

    def pytest_runtestloop(self, session: Any) -> bool:
        protocol = importlib.import_module("_pytest.runner").runtestprotocol
        items = session.items
        self.scene.await_crash()  # pytest has pointed the handler elsewhere.
        while items and not self.errors:
            self.tool.start()
            with contextlib.redirect_stdout(self._streams[0]), contextlib.redirect_stderr(self._streams[1]):
                # With a parent as the next, wider fixtures live on from run to run, as they do in a suite.
                for item, following in zip(items, [*items[1:], items[0].parent]):  # noqa: B905
                    self._read(protocol(item, log=False, nextitem=following))
            self.tool.stop()
            if not self.tool.again():
                break
        return True

    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        # unittest's failures wait on the item until pytest's own hook hands them over.
        raised = call.excinfo or next(iter(getattr(item, "_excinfo", None) or ()), None)
        if raised and raised.typename not in ("Skipped", "SkipTest", "XFailed"):
            self.scene.fail(raised.value)

    def _read(self, reports: list[Any]) -> None:
        answer = self.scene.answer
        if answer.get("ending") == "failed":
            return
        if failed := next((report for report in reports if report.failed), None):
            answer.update(ending="failed", error=str(failed.longrepr).strip().rpartition("\n")[2])
        elif not (skipped := [report for report in reports if report.skipped]):
            answer.update(ending="passed", error="")
        elif "ending" not in answer:
            why = skipped[0].longrepr
            answer.update(ending="skipped", error=why[2].removeprefix("Skipped: ") if isinstance(why, tuple) else "")
