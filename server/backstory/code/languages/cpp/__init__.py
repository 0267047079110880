"""C++, and the headers of both it and C."""

from dataclasses import replace

from backstory.code.languages import c

LANGUAGE = replace(c.LANGUAGE, name="cpp", suffixes=(".cpp", ".cc", ".cxx", ".h", ".hh", ".hpp", ".hxx"), based_on="c")
