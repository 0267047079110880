import os
import shutil
import sysconfig

import pytest

BILLING = """
    RETRIES = 1


    def charge(send, amount):
        for _ in range(RETRIES + 1):
            if send(amount):
                return True
        return False


    def average(amounts):
        return sum(amounts) / len(amounts)
"""


@pytest.fixture
def shop(project):
    """A project with a telling commit on `charge`, and a test that fails in `average`."""
    project.commit(
        "Add billing",
        {
            ".gitignore": "__pycache__/\n.pytest_cache/\n",
            "billing.py": BILLING.replace("RETRIES + 1", "5"),
            "test_billing.py": """
                from billing import average, charge


                def test_average_of_nothing():
                    assert average([]) == 0


                def test_charge():
                    assert charge(lambda amount: True, 3)
            """,
        },
    )
    project.commit("Retry a charge once only, because the provider drops idempotency keys", {"billing.py": BILLING})
    return project


@pytest.fixture(scope="session")
def missing():
    """Skips a test that lacks something, except in CI, where a skip would hide a broken editor."""

    def stop(name):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")

    return stop


@pytest.fixture(scope="session")
def program(missing):
    return lambda name: shutil.which(name) or missing(name)


@pytest.fixture
def editor_environment(private_folders):
    """An editor's environment, in which `backstory` and `python` are those under test."""
    return os.environ | {
        "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
        "XDG_DATA_HOME": str(private_folders / "data"),
    }
