"""A pytest plugin that every probe loads."""

from typing import Any


class SingleProcess:
    """Workers, coverage, reruns and the debugger would take the tests or the trace function from the probe."""

    def pytest_addoption(self, parser: Any) -> None:
        parse = parser.parse_known_args

        def without_coverage(*arguments: Any, **keywords: Any) -> Any:
            options = parse(*arguments, **keywords)
            options.cov_source = []
            return options

        parser.parse_known_args = without_coverage

    def pytest_cmdline_main(self, config: Any) -> None:
        vars(config.option).update(numprocesses=0, dist="no", tx=[], xmlpath=None, reruns=0, usepdb=False)
