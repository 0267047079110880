"""`backstory explore`, through the command and the Python API."""

from pathlib import Path

import pytest

import backstory
from backstory.system.errors import Cancelled
from backstory.system.jobs import Job
from internals import with_job
from learning import report_of

SHOP = {
    "README.md": "# Shop\n",
    "pyproject.toml": """
        [project]
        name = "shop"
        dependencies = [
            "Flask>=3",
            "PyYAML",
            "requests; python_version > '3'",
        ]
        [project.scripts]
        shop = "shop.cli:main"
        [dependency-groups]
        dev = ["pytest", {include-group = "lint"}]
        [build-system]
        build-backend = "hatchling.build"
    """,
    "src/shop/__init__.py": "from .cart import Cart as Cart\nfrom os import path\n",
    "src/shop/__main__.py": "from shop.cli import main\nmain()\n",
    "src/shop/money.py": '"""Amounts in cents."""\nimport yaml\n\n\ndef cents(amount):\n    return amount * 100\n',
    "src/shop/cart.py": 'from .money import cents\n\n\nclass Cart:\n    """What is about to be bought."""\n',
    "src/shop/cli.py": "from shop import Cart, money\nimport click\n\n\ndef main():\n    pass\n",
    "src/shop/web.py": "import flask\nfrom .money import cents\n\napp = flask.Flask(__name__)\n",
    "scripts/seed.py": "if __name__ == '__main__':\n    open('ran', 'w')\n",
    "tests/test_cart.py": "import pytest\nfrom shop import Cart\n",
}


def explored(project, files):
    project.write(files)
    with backstory.Workspace(project.root) as workspace:
        return workspace.explore()


def test_the_stack_sets_what_is_declared_against_what_is_imported(project):
    found = explored(project, SHOP)
    assert [(it.name, it.group, it.line, it.imported_at) for it in found.dependencies] == [
        ("Flask", "runtime", 4, "src/shop/web.py:1"),
        ("PyYAML", "runtime", 5, "src/shop/money.py:2"),
        ("requests", "runtime", 6, ""),
        ("pytest", "dev", 11, "tests/test_cart.py:1"),
        ("click", "", 2, "src/shop/cli.py:2"),
    ]
    assert [(it.name, it.text, it.line) for it in found.tools] == [("pytest", "tests", 11), ("hatchling", "build", 13)]


def test_entry_points_are_cited_where_they_start(project):
    found = explored(project, SHOP)
    assert {it.name: (it.path, it.line) for it in found.entry_points} == {
        "shop": ("src/shop/cli.py", 5),
        "python -m shop": ("src/shop/__main__.py", 1),
        "app": ("src/shop/web.py", 4),
        "import shop": ("src/shop/__init__.py", 1),
        "scripts/seed.py": ("scripts/seed.py", 1),
    }
    assert "Exports `Cart`." in [it.text for it in found.entry_points]


def test_central_modules_are_explained_and_read_from_the_ground_up(project):
    found = explored(project, SHOP)
    assert found.central[0].text == "Amounts in cents. Imported by 3 modules, most for `cents`."
    assert found.central[1].text.startswith("`Cart`: What is about to be bought. Imported by 2 modules")
    order = [Path(it.path).name for it in found.reading_order]
    assert order == ["README.md", "__init__.py", "money.py", "cart.py", "cli.py"]
    assert not found.cycles


@pytest.mark.parametrize(
    ("back", "when", "line"),
    [
        ("import a\n", "import", 1),
        ("class C:\n    import a\n", "import", 2),
        ("def f():\n    import a\n", "call", 2),
        ("import typing as t\nif t.TYPE_CHECKING:\n    import a\n", "typing", 3),
        ("if TYPE_CHECKING:\n    pass\nelse:\n    import a\n", "import", 4),
    ],
)
def test_a_cycle_says_when_it_happens(project, back, when, line):
    (cycle,) = explored(project, {"a.py": "import c\nimport b\n", "b.py": back, "c.py": "import b\n"}).cycles
    assert cycle.when == when
    assert {(it.path, it.line, it.target) for it in cycle.shortest} == {("a.py", 2, "b.py"), ("b.py", line, "a.py")}
    assert set(cycle.modules) == {"a.py", "b.py", "c.py"}


def test_a_sibling_taken_through_the_package_is_no_cycle(project):
    files = {"p/__init__.py": "from .a import x\n", "p/a.py": "from . import b\nx = 1\n", "p/b.py": ""}
    assert not explored(project, files).cycles


def test_a_large_graph_is_folded_to_packages(project):
    files = {f"big/views/v{n}.py": f"import big.store.s{n}\n" for n in range(30)}
    files |= {f"big/store/s{n}.py": "" for n in range(30)}
    page = report_of(explored(project, files))
    chart = page.partition("```mermaid")[2].partition("```")[0]
    assert chart.count("-->") == 1
    assert all(word in chart for word in ("views", "store", "30"))


@pytest.mark.parametrize(
    ("path", "text", "line"),
    [
        ("setup.cfg", "[options]\ninstall_requires =\n    left-pad>=1\n", 3),
        ("setup.py", "open('ran', 'w')\nNEEDS = ['left-pad']\nsetup(install_requires=NEEDS)\n", 2),
        ("requirements.txt", "-r other.txt\n# left-pad is needed\nleft-pad==1 \\\n  --hash=sha256:0\n", 3),
        ("pyproject.toml", '[tool.poetry.dependencies]\npython = "^3"\nleft-pad = "1"\n', 3),
        ("requirements/extras/base.txt", "left-pad\n", 1),
        ("Pipfile", '[packages]\nleft-pad = "*"\n', 2),
        ("package.json", '{"dependencies": {\n"left-pad": "1"}}\n', 2),
    ],
)
def test_each_manifest_is_read_as_data(project, path, text, line):
    code = {"a.js": "require('left-pad')\n"} if path == "package.json" else {"a.py": "import left_pad\n"}
    (found,) = explored(project, {path: text, **code}).dependencies
    assert (found.name, found.group, found.path, found.line, found.importers) == ("left-pad", "runtime", path, line, 1)
    assert not (project.root / "ran").exists()


def test_broken_files_are_named_and_the_rest_is_read(project):
    broken = {"pyproject.toml": "[project", "package.json": "[1]", "bad.py": "def f(:\n", "raw.py": b"\0\xff"}
    found = explored(project, SHOP | broken)
    assert {"pyproject.toml", "bad.py", "raw.py"} <= {notice.split()[0] for notice in found.notices}
    assert found.central


def test_the_command_leaves_the_workspace_as_it_was(project):
    assert project.run("explore").returncode == 2
    project.commit("Open the shop", SHOP)
    (row,) = (line for line in project.run("explore").stdout.splitlines() if line.startswith("requests"))
    assert all(words in row for words in ("pyproject.toml", "no import seen"))
    assert "money.py#L1" in Path(project.json("explore")["report"]).read_text(encoding="utf-8")
    assert project.status() == ""


def test_it_can_be_cancelled_at_its_first_progress(project):
    project.write(SHOP)
    job = Job(on_progress=lambda *_: job.cancelled.set())
    with backstory.Workspace(project.root) as workspace, pytest.raises(Cancelled):
        with_job(workspace, job).explore()
