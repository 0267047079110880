"""The command line's shared behaviour, its settings and `doctor`."""

import pytest

from projects import Project

CODE = {"shop/billing.py": "class Gateway:\n    def charge(self):\n        return 1\n"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["why", "shop/billing.py::Gateway.chrage"], "no symbol Gateway.chrage. Did you mean Gateway.charge?"),
        (["why", "shop/billing.py::charge"], "Did you mean Gateway.charge?"),
        (["why", "billing.py"], "Did you mean shop/billing.py?"),
        (["why", "../outside.py"], "outside the workspace"),
        (["remember", "  "], "nothing to remember"),
        (["remember", "Text", "--at", "shop/biling.py"], "Did you mean shop/billing.py?"),
        (["index", "--root", "nowhere"], "is not a folder"),
        (["show", "nothing"], "There is no memory nothing"),
    ],
)
def test_bad_input_is_named(project, arguments, message):
    project.commit("Start", CODE)
    done = project.run(*arguments)
    assert (done.returncode, done.stdout, project.status()) == (2, "", "")
    assert message in done.stderr


@pytest.mark.parametrize("has_git", [True, False])
def test_no_git_or_no_commit_only_means_no_history(project, tmp_path, has_git):
    project = project if has_git else Project(tmp_path / "plain")
    project.write(CODE)
    saved = project.json("remember", "Charge once", "--at", "shop/billing.py:3", "--type", "Decision")
    assert saved["path"] == f".backstory/memory/long-term/{saved['id']}.md"
    why = project.json("why", "shop/billing.py::Gateway.charge")
    assert [(memory["title"], memory["state"]) for memory in why["memories"]] == [("Charge once", "fresh")]
    assert why["history"] == []


def test_a_cloned_repository_cannot_choose_the_model_until_it_is_trusted(project):
    def doctor():
        return "\n".join(check["detail"] for check in project.json("doctor")["checks"])

    project.commit("Start", {".backstory/config.toml": 'model = "theirs"\nexclude = ["shop/"]\nsuit = "x"\n', **CODE})
    report = doctor()
    assert "nothing is sent" in report
    assert "backstory trust" in report
    assert "0 files" in report
    assert "Did you mean suite?" in report
    project.json("trust")
    assert "theirs at" in doctor()
    project.replace(".backstory/config.toml", "theirs", "other")
    assert "nothing is sent" in doctor()
