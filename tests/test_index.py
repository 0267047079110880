import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from backstory import BackstoryError, Workspace

CODE = {
    "shop/billing.py": '''
        TIMEOUT = 30

        class PaymentGateway:
            def chargeCard(self, card):
                """Take money from the customer."""
        ''',
    "shop/pictures.py": "def shrink_image(photo):\n    return photo.thumbnail()\n",
}


def found(workspace, text, within="code"):
    return [hit.symbol if within == "code" else hit.title for hit in workspace.search(text, within=within)]


def test_search_finds_code_memories_and_commits(project):
    project.commit("Add billing\n\nThe acquirer wants amounts in pennies.", CODE)
    with Workspace(project.root) as workspace:
        workspace.remember("用户身份验证失败时不要重试")
        workspace.remember("キャッシュは毎晩削除する")
        indexed = workspace.index()
        assert (indexed.files, indexed.symbols, indexed.memories) == (2, 4, 2)
        assert found(workspace, "charge")[0] == "PaymentGateway.chargeCard"
        assert found(workspace, "charge_card")[0] == "PaymentGateway.chargeCard"
        assert found(workspace, "resize a photograph")[0] == "shrink_image"
        assert found(workspace, "身份验证", "memory")[0] == "用户身份验证失败时不要重试"
        assert found(workspace, "削除", "memory")[0] == "キャッシュは毎晩削除する"
        assert found(workspace, "pennies", "history") == ["Add billing"]
        assert found(workspace, '"charge" OR \' ) --')[0] == "PaymentGateway.chargeCard"
        assert found(workspace, "zzqxv") == []
        with pytest.raises(BackstoryError, match="code, memory, history"):
            workspace.search("x", within="docs")


def test_only_what_changed_is_redone(project):
    project.commit("Start", CODE)
    assert project.json("index")["parsed"] == 2
    with Workspace(project.root) as workspace:
        assert workspace.index().parsed == 0
        project.write({"shop/pictures.py": None, "shop/it's.py": "def refund(): ...\n"})
        assert workspace.index().parsed == 1
        assert found(workspace, "refund")[0] == "refund"
        assert "shrink_image" not in found(workspace, "shrink_image")
        project.write({"shop/it's.py": None})
        assert workspace.index().symbols == 3


@pytest.mark.parametrize("has_git", [True, False])
def test_ignored_foreign_and_broken_files_are_left_out(project, tmp_path, has_git):
    if not has_git:
        project.root = tmp_path / "plain"
    project.write(
        {
            ".gitignore": "build/\n*_pb2.py\n",
            "app/good.py": "# 中文注释\ndef good(): ...\n",
            "app/latin.py": "# coding: latin-1\ndef café(): ...\n".encode("latin-1"),
            "app/api_pb2.py": "def generated(): ...\n",
            "build/copy.py": "def built(): ...\n",
            "env/pyvenv.cfg": "",
            "env/lib/dependency.py": "def dependency(): ...\n",
            "web/node_modules/gyp.py": "def gyp(): ...\n",
            "deep.py": "".join(f"{' ' * level}if x:\n" for level in range(600)) + " " * 600 + "pass\n",
            "huge.py": b"x = 1\n" * 1_000_000,
            "binary.py": b"\0\1\2",
            "undecodable.py": b"x = '\xff'\n",
            "broken.py": ")))(((\n",
        }
    )
    if sys.platform != "win32":
        (project.root / "app/loop").symlink_to(project.root)
    result = project.json("index", "--root", project.root)
    assert (result["files"], result["symbols"]) == (2, 2)
    reasons = {file["path"]: file["reason"] for file in result["skipped"]}
    expected = {"deep": "indentation", "huge": "larger", "binary": "binary", "undecodable": "UTF-8", "broken": "line 1"}
    assert reasons.keys() == {f"{name}.py" for name in expected}
    assert all(word in reasons[f"{name}.py"] for name, word in expected.items())


def test_git_s_own_exclude_file_counts(project):
    project.commit("Start", CODE)
    project.write({".git/info/exclude": "mine.py\n", "new/mine.py": "A = 1\n", "new/ours.py": "B = 1\n"})
    assert project.json("index")["files"] == 3


def test_two_processes_leave_no_duplicates_and_a_corrupt_cache_is_rebuilt(project, private_folders):
    project.commit("Start", CODE)
    with ThreadPoolExecutor() as pool:
        assert [result["symbols"] for result in pool.map(project.json, ["index"] * 2)] == [4, 4]
    for file in (private_folders / "cache").rglob("*"):
        if file.is_file():
            file.write_bytes(b"rubbish" * 100)
    assert project.json("search", "charge")[0]["symbol"] == "PaymentGateway.chargeCard"
    assert project.status() == ""


def test_a_strongly_related_memory_is_marked_and_a_weak_one_is_not_shown(project):
    project.commit("Start", CODE)
    with Workspace(project.root) as workspace:
        workspace.remember("Never charge a card twice: the customer's money is taken again")
        workspace.remember("The team meets on Tuesdays")
        (memory,) = workspace.why("shop/billing.py::PaymentGateway.chargeCard").memories
        assert (memory.title[:12], memory.remarks) == ("Never charge", ("related",))
        assert workspace.why("shop/pictures.py::shrink_image").memories == ()


def test_the_api_works_from_a_plain_script_and_imports_nothing_of_the_workspace(project, tmp_path):
    project.commit("Start", {**CODE, "lancedb.py": "raise SystemExit\n"})
    script = tmp_path / "script.py"
    script.write_text(
        "import backstory\nwith backstory.Workspace('.') as ws:\n    print(ws.search('charge')[0].symbol)"
    )
    done = subprocess.run([sys.executable, script], cwd=project.root, capture_output=True, text=True)
    assert done.stdout == "PaymentGateway.chargeCard\n", done.stderr
