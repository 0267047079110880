"""Which changes undo a fix or put back a revert, and which only touch them."""

import ast
import random
import re
import textwrap

import pytest
from inline_snapshot import snapshot

import backstory
from backstory.commands.context import open_root
from backstory.review.diff import read_diff
from backstory.review.review import review
from backstory.system.jobs import Job

FIRST = """\
import os


def send(folder, name, timeout):
    path = os.path.join(folder, name)
    size = os.path.getsize(path)
    if size > LIMIT:
        compress(path)
    flush_cache(folder, force=True)
    handle = open(path)
    reply = stream(handle, timeout)
    return reply


def listing(folder):
    names = os.listdir(folder)
    names.sort()
    return names
"""
GUARD = """\
    if ".." in name or os.path.isabs(name):
        raise NotFound("The name leaves the folder")
"""
JOIN = "    path = os.path.join(folder, name)\n"
HANDLED = """\
    try:
        names = os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
"""
TRIED = "    names = [name for name in names if not name.startswith('.')]\n"


def edit(project, path, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        project.replace(path, old, new)


@pytest.fixture
def files(project):
    """Its fixes have since been reformatted and moved to another file."""
    project.commit("Send files", {"files.py": FIRST})
    ids = {}

    def commit(name, message, *pairs):
        edit(project, "files.py", *pairs)
        ids[name] = project.commit(message)

    project.write({"tests/test_files.py": "def test_name_stays_in_folder():\n    assert not send('a', '../b', 1)\n"})
    commit("guard", "Check the name\n\nA name with .. could read any file (CVE-2025-0001).", JOIN, GUARD + JOIN)
    commit("limit", "Fix files of exactly the limit", "size > LIMIT", "size >= LIMIT")
    commit("mode", "Don't mangle images", "open(path)", "open(path, 'rb')")
    commit("flush", "Fix slow downloads", "    flush_cache(folder, force=True)\n", "")
    commit("handler", "Handle a missing folder", "    names = os.listdir(folder)\n", HANDLED)
    commit("feature", "Add a header with the size", "    return reply", "    reply.size = size\n    return reply")
    commit("tried", "Hide dot files", "    names.sort()\n", TRIED + "    names.sort()\n")
    commit("revert", 'Revert "Hide dot files"\n\nIt broke .well-known for certificate renewals.', TRIED, "")
    commit("style", "Apply black", "'rb'", '"rb"')
    project.commit("Make a package", {"files.py": None, "web/static.py": project.read("files.py").encode()})
    return ids


def warned(project, **options):
    with backstory.Workspace(project.root) as workspace:
        return [each for each in workspace.review(**options).findings if each.level == "warning"]


def restored(project, path):
    """The file after each "Restore it"."""
    opened = open_root(project.root)
    try:
        opened.refresh()
        lines = project.read(path).split("\n")
        for finding in review(opened, read_diff(opened, Job()), Job()).findings:
            for each in reversed(finding.restore):
                lines[each.start - 1 : each.end - 1] = each.lines
        return "\n".join(lines)
    finally:
        opened.close()


UNDOING = {
    "deleted": ("guard", GUARD, ""),
    "commented out": ("guard", GUARD, textwrap.indent(GUARD, "#")),
    "a clause less": ("guard", " or os.path.isabs(name)", ""),
    "switched off": ("guard", '".." in name or os.path.isabs(name)', "False"),
    "only logged": ("guard", 'raise NotFound("The name leaves the folder")', 'log.warning("Odd name")'),
    "the old operator": ("limit", ">=", ">"),
    "an argument less": ("mode", ', "rb"', ""),
    "a deleted call is back": ("flush", "    handle =", "    flush_cache(folder, force=True)\n    handle ="),
    "unwrapped": ("handler", HANDLED, "    names = os.listdir(folder)\n"),
    "catches less": ("handler", "(FileNotFoundError, NotADirectoryError)", "FileNotFoundError"),
    "tried before": ("revert", "    names.sort()\n", TRIED + "    names.sort()\n"),
}
HARMLESS = {
    "reformatted": (
        'if ".." in name or os.path.isabs(name):',
        "if (\n        '..' in name\n        or os.path.isabs(name)\n    ):",
    ),
    "renamed": ("folder", "directory"),
    "moved down": (GUARD + JOIN, JOIN + GUARD),
    "extracted": (GUARD, "    check_name(name)\n", "def listing", f"def check_name(name):\n{GUARD}\n\ndef listing"),
    "stronger": ("os.path.isabs(name)", 'os.path.isabs(name) or "\\0" in name'),
    "replaced": (GUARD + JOIN, "    path = safe_join(folder, name)\n"),
    "another check": ('".." in name or os.path.isabs(name)', "not is_inside(folder, name)"),
    "reworded": ("The name leaves the folder", "No such file"),
    "catches more": ("(FileNotFoundError, NotADirectoryError)", "OSError"),
    "suppressed": (HANDLED, "    names = []\n    with suppress(OSError):\n        names = os.listdir(folder)\n"),
    "no fix": ("    reply.size = size\n", ""),
    "its block is gone": ("    if size >= LIMIT:\n        compress(path)\n", ""),
    "something else": ("    names.sort()\n", "    names = [name.lower() for name in names]\n    names.sort()\n"),
}


def test_each_way_to_undo_is_named_and_can_be_restored(project, files):
    path, said = "web/static.py", []
    before = project.read(path)
    for name, (fix, *pairs) in UNDOING.items():
        edit(project, path, *pairs)
        found = warned(project)
        assert [(each.commit, each.path) for each in found] == [(files[fix], path)], name
        assert restored(project, path).replace('        log.warning("Odd name")\n', "") == before, name
        said.append(f"{found[0].symbol}:{found[0].line} {found[0].message.splitlines()[0]}")
        project.git("checkout", ".")
    assert "\n".join(said) == snapshot("""\
send:5 This deletes `if ".." in name or os.path.isabs(name)`, which a security fix added.
send:7 This deletes `if ".." in name or os.path.isabs(name)`, which a security fix added.
send:5 This weakens `if ".." in name or os.path.isabs(name)`, which a security fix wrote.
send:5 This weakens `if ".." in name or os.path.isabs(name)`, which a security fix wrote.
send:7 This deletes `raise NotFound("The name leaves the folder")`, which a security fix added.
send:9 This goes back to `if size > LIMIT`, which a fix replaced with `if size >= LIMIT`.
send:11 This drops `"rb"` from `handle = open(path, "rb")`, where a fix put it.
send:11 This brings back `flush_cache(folder, force=True)`, which a fix took out.
listing:18 This deletes `except (FileNotFoundError, NotADirectoryError)`, which a fix added.
listing:20 This weakens `except (FileNotFoundError, NotADirectoryError)`, which a fix wrote.
listing:22 This puts back `names = [name for name in names if not name.startswith('.')]`, which was tried and reverted.\
""")


OTHER_EDITS = [
    ("name", "file_name"),
    ("os.path.join(folder, name)", "os.path.join(str(folder), name)"),
    ("    path = os", "    path: str = os"),
    ("    size = os", "    # In bytes, for the header.\n    size = os"),
    ("    return reply", "    count_download()\n    return reply"),
    ("    reply.size = size\n", ""),
    ("        compress(path)", "        compress(path, level=9)"),
    ("os.listdir(folder)", "os.listdir(folder or '.')"),
    ("    names.sort()", "    names.sort(key=len)"),
    ("timeout):\n", 'timeout):\n    """Sends one file."""\n'),
    ("import os\n", "import os\nimport sys\n"),
]


def test_restoring_gives_the_fix_with_all_other_edits_or_is_not_offered(project, files):
    path, chance, offered = "web/static.py", random.Random(16), 0
    fixed = project.read(path)
    for _ in range(24):
        _, old, new = chance.choice([it for name, it in UNDOING.items() if name != "only logged"])
        undone, wanted = fixed.replace(old, new), fixed
        for one, other in (others := chance.sample(OTHER_EDITS, 3)):
            undone, wanted = (re.sub(rf"(?<!\w){re.escape(one)}(?!s)", other, it) for it in (undone, wanted))
        project.write({path: undone})
        if (text := restored(project, path)) != undone:
            offered += 1
            assert ast.unparse(ast.parse(text)) == ast.unparse(ast.parse(wanted)), (old, others)
            assert ("# In bytes" in text) == ("# In bytes" in wanted)
    assert offered >= 12


def test_to_touch_a_fix_is_not_to_undo_it(project, files):
    for name, pairs in HARMLESS.items():
        edit(project, "web/static.py", *pairs)
        assert warned(project) == [], name
        project.git("checkout", ".")
    text = project.read("web/static.py")
    send, listing = text.split("def listing")
    project.write({"web/static.py": send, "web/index.py": f"import os\n\n\ndef listing{listing}"})
    assert warned(project) == [], "moved to another file"
    project.write({"web/index.py": None})
    assert warned(project) == [], "the function is gone"
    project.write({"web/static.py": None})
    assert warned(project) == [], "the file is gone"


def test_a_finding_gives_the_reason_and_the_test_also_when_the_code_moves_with_the_change(project, files):
    send, listing = project.read("web/static.py").split("def listing")
    project.write({"web/static.py": f"import os\n\n\ndef listing{listing}", "web/send.py": send.replace(GUARD, "")})
    project.replace("web/static.py", "    names.sort()\n", TRIED + "    names.sort()\n")
    guard, revert = warned(project)
    assert (guard.kind, guard.path, guard.line) == ("undone-fix", "web/send.py", 5)
    assert guard.tests == ("tests/test_files.py::test_name_stays_in_folder",)
    assert "could read any file (CVE-2025-0001)" in guard.message
    assert (revert.kind, revert.commit) == ("reverted-change", files["revert"])
    assert "It broke .well-known" in revert.message


def test_another_edit_to_a_security_fix_is_a_note(project, files):
    project.replace("web/static.py", "os.path.isabs(name)", "name.startswith('/')")
    with backstory.Workspace(project.root) as workspace:
        found = workspace.review().findings
    assert [(it.kind, it.level, it.commit, it.line) for it in found] == [("security-line", "note", files["guard"], 5)]


def test_an_order_that_a_fix_made_is_kept(project):
    vary, early = "    if session.accessed:\n        reply.vary('Cookie')\n", "    if not session:\n        return\n"
    text = "def save(session, reply):\n    name = session.name\n%s    reply.set_cookie(name)\n"
    project.commit("Save sessions", {"a.py": text % (early + vary)})
    fix = project.commit("Fix the caching of private pages", {"a.py": text % (vary + early)})
    said = []
    for body in (early + vary, early):
        project.write({"a.py": text % body})
        said += [(each.commit == fix, each.message.splitlines()[0]) for each in warned(project)]
    assert said == [
        (True, "This moves `if not session` back in front of what a fix put first."),
        (True, "This deletes `if session.accessed`, which a fix put here."),
    ]
    assert restored(project, "a.py") == text % (vary + early)


def test_a_small_commit_need_not_call_itself_a_fix(project):
    text = "def verify(token, wanted):\n    token = token.strip()\n    return %s\n"
    project.commit("Verify tokens", {"a.py": text % "token == wanted"})
    small = project.commit("Compare in constant time", {"a.py": text % "compare_digest(token, wanted)"})
    project.write({"a.py": text % "token == wanted"})
    assert [each.commit for each in warned(project)] == [small]


def test_a_fix_goes_with_the_version_or_the_library_that_it_was_for(project):
    load = "def load(path):\n    text = read(path)\n%s    return parse(text)\n"
    other = "def now():\n    time = clock()\n%s    return time\n"
    first = {"a.py": load % "", "b.py": other % "    time = pytz.localize(time)\n"}
    old_python = "    if sys.version_info < (3, 9):\n        text = text.lstrip()\n"
    project.commit("Load files", first)
    project.commit("Fix loading on Python 3.8", {"a.py": load % old_python})
    project.commit("Fix zones", {"a.py": load % (old_python + "    if pytz.knows(text):\n        return None\n")})
    project.write(first)
    assert len(warned(project)) == 1
    project.write({"b.py": other % ""})
    assert warned(project) == []


LANGUAGES = {
    "a.go": (
        "package a\n\nfunc Head(xs []int) int {\n%s\tfirst := xs[0]\n\treturn first\n}\n",
        "\tif len(xs) == 0 {\n\t\treturn 0\n\t}\n",
    ),
    "a.ts": (
        "export function head(xs: number[]) {\n%s  const first = xs[0]\n  return first\n}\n",
        "  if (!xs.length) return 0\n",
    ),
    "a.js": (
        "const head = (xs) => {\n%s  const first = xs[0];\n  return first;\n};\n",
        "  if (!xs) {\n    throw new Error('no list');\n  }\n",
    ),
    "A.java": (
        "class A {\n  int head(int[] xs) {\n%s    int first = xs[0];\n    return first;\n  }\n}\n",
        "    if (xs == null) {\n      return 0;\n    }\n",
    ),
    "a.rs": (
        "fn head(xs: &[i32]) -> i32 {\n%s    let first = xs[0];\n    first + 1\n}\n",
        "    if xs.is_empty() {\n        return 0;\n    }\n",
    ),
    "a.rb": ("def head(xs)\n%s  first = xs[0]\n  first + 1\nend\n", "  return 0 if xs.empty?\n"),
}


def test_a_deleted_guard_is_found_in_every_language(project):
    first = {path: text % "" for path, (text, _) in LANGUAGES.items()}
    project.commit("Take the head", first)
    fixes = {
        path: project.commit("Fix the crash on an empty list", {path: text % guard})
        for path, (text, guard) in LANGUAGES.items()
    }
    project.write(first)
    assert {each.path: each.commit for each in warned(project)} == fixes
    for path in first:
        project.git("checkout", ".")
        project.write({path: first[path]})
        assert restored(project, path) == LANGUAGES[path][0] % LANGUAGES[path][1]


COOKIES = """\
%s
export const serialize = (name, value, options) => {
  const parts = [name, value]
%s  parts.push(options.path)
  return parts.join('=')
}
"""
NAME = "const NAME = /^\\w+$/\n"
CHECK = """\
  const plain = value.trim()
  if (/[;\\r\\n]|%0a/.test(plain)) {
    throw new Error('Bad cookie')
  }
"""


def test_a_function_that_is_a_constant_and_the_pattern_in_its_guard(project):
    name = "  if (!NAME.test(name)) throw new Error('Bad name')\n"
    project.commit("Write cookies", {"a.ts": COOKIES % ("", "")})
    project.commit("Prevent header injection", {"a.ts": COOKIES % ("", CHECK)})
    project.commit("Reject odd names", {"a.ts": (fixed := COOKIES % (NAME, CHECK + name))})
    said = []
    for pairs in [(CHECK, ""), ("\\r\\n]", "]"), ("|%0a", ""), (name, "", NAME, "")]:
        edit(project, "a.ts", *pairs)
        said += [each.message.splitlines()[0] for each in warned(project)]
        assert restored(project, "a.ts") == fixed
        project.git("checkout", ".")
    assert said == snapshot(
        [
            "This deletes `if (/[;\\r\\n]|%0a/.test(plain))`, which a security fix added.",
            "This weakens `if (/[;\\r\\n]|%0a/.test(plain))`, which a security fix wrote.",
            "This weakens `if (/[;\\r\\n]|%0a/.test(plain))`, which a security fix wrote.",
            "This deletes `if (!NAME.test(name)) throw new Error('Bad name')`, which a fix added.",
        ]
    )
    for pairs in [("%0a", "%0a|%0d"), ("|%0a/.test(plain)", "/.test(plain) || plain.includes('%0a')")]:
        edit(project, "a.ts", *pairs)
        assert warned(project) == [], pairs
        project.git("checkout", ".")


def test_an_import_and_an_empty_branch_are_no_part_of_a_fix(project):
    text = 'package a\n\nimport (\n\t"fmt"\n%s\t"os"\n)\n\nfunc Go(p string) {\n%s\tfmt.Fprint(os.Stdout, p)\n}\n'
    empty, clean = '\tif p == "" {\n\t\t// Nothing to do.\n\t}\n', "\tp = path.Clean(p)\n"
    project.commit("Print paths", {"a.go": text % ("", "")})
    project.commit("Fix a path traversal", {"a.go": (fixed := text % ('\t"path"\n', empty + clean))})
    for imports, body in [('\t"path"\n', clean), ("", empty + "\tp = tidy(p)\n")]:
        project.write({"a.go": text % (imports, body)})
        assert warned(project) == [], body
    project.write({"a.go": text % ("", empty)})
    assert restored(project, "a.go") == fixed


def test_what_a_security_fix_took_out_among_other_work_does_not_come_back(project):
    text = (
        "def allow(origin, options):\n%s    return options.origin\n\n\ndef vary(reply, options):\n%s    return reply\n"
    )
    echo = "    if options.credentials and options.origin == ANY:\n        return origin or None\n"
    other = "    reply.vary = sorted({*reply.vary, *options.vary, 'Origin', 'Cookie', 'Accept'}, key=str.lower)\n"
    project.commit("Allow origins", {"a.py": text % (echo, other)})
    fix = project.commit("Stop echoing the origin (CVE-2025-0002)", {"a.py": text % ("", "")})
    project.write({"a.py": text % (echo, "")})
    assert [each.commit for each in warned(project)] == [fix]


def test_a_string_is_known_by_its_value(project):
    text = "def describe(reply, name):\n    reply.headers.add(DISPOSITION, %s %% name)\n    return reply\n"
    project.commit("Name downloads", {"a.py": text % "'file;\\tname=%s'"})
    fix = project.commit("Fix names with a comma", {"a.py": (fixed := text % "'file;\\tname=\"%s\"'")})
    for same in ('"file;\\tname=\\"%s\\""', "('file;\\x09' 'name=\"%s\"')", "'file; name=\"%s\"'"):
        project.write({"a.py": text % same})
        assert warned(project) == [], same
    project.write({"a.py": text % '"file;\\u0009name=%s"'})
    assert [each.commit for each in warned(project)] == [fix]
    assert restored(project, "a.py") == fixed


def test_a_likeness_by_chance_is_no_undoing(project):
    setup = 'setup(python_requires=">=3.%d", classifiers=[%s])\n'
    eight, nine, ten = (f'"Python :: 3.{minor}", ' for minor in (8, 9, 10))
    cors = "def allow(options):\n    if options.any:\n%s        options.mark()\n%s    return options.origin\n"
    send, tell = "    options.send()\n", "    if options.credentials:\n        options.tell()\n"
    project.commit("Start", {"setup.py": setup % (8, eight + nine), "a.py": cors % ("", send + tell)})
    project.commit("Fix Python 3.10", {"setup.py": setup % (8, eight + nine + ten)})
    project.commit("Fix the order of headers", {"a.py": cors % ("", tell + send)})
    twin = "        if options.credentials:\n            return options.echo\n"
    fix = project.commit("Fix credentials", {"a.py": cors % (twin, tell + send)})
    project.write({"setup.py": setup % (9, nine + ten), "a.py": cors % ("", tell + send)})
    assert [each.commit for each in warned(project)] == [fix]


def test_a_variable_that_gives_way_to_the_old_call_is_not_renamed(project):
    text = "def client(c, name):\n%s    ip, valid = c.engine.parse(%s)\n    return ip if valid else None\n"
    project.commit("Find the client", {"a.py": (first := text % ("", "c.header(name)"))})
    fix = project.commit("Fix repeated headers", {"a.py": text % ("    value = join(c.all(name))\n", "value")})
    project.write({"a.py": first})
    assert [each.commit for each in warned(project)] == [fix]


def test_deleting_a_whole_branch_undoes_the_fix_that_gave_it_a_case(project):
    branch = '        elif sign == "?":\n            break\n'
    head = "def path(url):\n    for at, sign in enumerate(url):\n"
    head += '        if sign == "%":\n            return decoded(url)\n'
    project.commit("Read paths", {"url.py": f"{head}{branch}    return url[:at]\n"})
    project.replace("url.py", '"?":', '"?" or sign == "#":')
    fix = project.commit("Fix paths with a fragment")
    project.write({"url.py": f"{head}    return url[:at]\n"})
    [warning] = warned(project)
    assert (warning.commit, "which a fix extended" in warning.message) == (fix, True)
