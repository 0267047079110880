"""JavaScript, TypeScript, Go, Rust, Java and Ruby: their outlines, memories, history and hovers."""

import re
from dataclasses import dataclass

import pytest

from backstory import BackstoryError, Workspace
from backstory.code.codebase import Codebase
from backstory.code.module import Module
from backstory.system.git import Git
from lsp_editor import editing

SCRIPT = """/** Takes the money. */
function charge(order) {
  const total = order.items.reduce((sum, item) => sum + item.price, 0);
  return send("charge", total, { retries: 1 });
}
"""
GO = """// Takes the money.
func charge(order Order) error {
	total := sum(order.Items, func(item Item) int { return item.Price })
	return send("charge", total, Options{retries: 1})
}
"""
RUST = """/// Takes the money.
fn charge(order: &Order) -> Result<()> {
    let total = order.items.iter().map(|item| item.price).sum();
    send("charge", total, Options { retries: 1 })
}
"""
JAVA = """  /** Takes the money. */
  Receipt charge(Order order) {
    int total = order.items().stream().mapToInt(item -> item.price).sum();
    return send("charge", total, /* retries */ 1);
  }
"""
RUBY = """# Takes the money.
def charge(order)
  total = order.items.select { |item| item.wanted? }.sum { |item| item.price }
  send("charge", total, retries: 1)
end
"""


@dataclass(frozen=True)
class Sample:
    suffix: str
    function: str
    caller: str
    frame: str = "%s"
    comment: str = "//"

    def file(self, name, *members):
        return self.frame.replace("NAME", name) % "\n".join(members)

    def place(self, name, function):
        return f"{name}.{self.suffix}::{f'{name}.' * (self.suffix == 'java')}{function}"

    def renamed(self, name):
        return self.function.replace("charge(", f"{name}(")


SAMPLES = [
    Sample("js", SCRIPT, "function pay() {\n  charge(cart);\n}\n"),
    Sample("ts", SCRIPT.replace("(order)", "(order: Order): Receipt"), "function pay() {\n  charge(cart);\n}\n"),
    Sample("go", GO, "func pay() {\n\tcharge(cart)\n}\n", "package shop\n\n%s"),
    Sample("rs", RUST, "fn pay() {\n    charge(cart);\n}\n"),
    Sample("java", JAVA, "  void pay() {\n    charge(cart);\n  }\n", "class NAME {\n%s}\n"),
    Sample("rb", RUBY, "def pay\n  charge(cart)\nend\n", comment="#"),
]
each_language = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.suffix)
ONCE = "Retry once only"


def located(workspace):
    (anchor,) = workspace.check().anchors
    return f"{anchor.state} {anchor.path}::{anchor.symbol}"


@each_language
def test_a_memory_and_the_history_follow_a_rename_and_a_move(project, sample):
    old, new = f"Till.{sample.suffix}", f"Bank.{sample.suffix}"
    project.commit("Charge orders", {old: sample.file("Till", sample.function.replace(" 1", " 3"), sample.caller)})
    project.commit("Stop charging twice", {old: sample.file("Till", sample.function, sample.caller)})
    with Workspace(project.root) as workspace:
        workspace.remember(ONCE, at=[sample.place("Till", "charge")])
        project.replace(old, '"charge", total,', f'\n"charge", {sample.comment} What for.\n(total),')
        project.commit("Wrap the call")
        assert located(workspace) == f"fresh {sample.place('Till', 'charge')}"

        project.commit("Call it billing", {old: sample.file("Till", sample.renamed("bill"), sample.caller)})
        assert located(workspace) == f"moved {sample.place('Till', 'bill')}"

        moved = {old: sample.file("Till", sample.caller), new: sample.file("Bank", sample.renamed("bill"))}
        project.commit("Give it a file", moved)
        assert located(workspace) == f"moved {sample.place('Bank', 'bill')}"
        why = workspace.why(sample.place("Bank", "bill"))
        assert [memory.title for memory in why.memories] == [ONCE]
        assert {change.subject for change in why.history} == {"Charge orders", "Stop charging twice"}

        workspace.check(fix=True)
        project.replace(new, " 1", " 2")
        assert located(workspace) == f"changed {sample.place('Bank', 'bill')}"


def test_a_symbol_is_followed_from_javascript_to_typescript_and_into_no_other_language(project):
    project.commit("Charge orders", {"till.js": SCRIPT})
    with Workspace(project.root) as workspace:
        workspace.remember(ONCE, at=["till.js::charge"])
        project.commit("Add types", {"till.js": None, "till.ts": SAMPLES[1].function})
        assert located(workspace) == "moved till.ts::charge"
        assert [change.subject for change in workspace.why("till.ts::charge").history] == ["Charge orders"]

        port = SCRIPT.replace("function", "fn").replace("const", "let").replace("(sum, item) =>", "|sum, item|")
        project.commit("Port it", {"till.ts": None, "till.rs": port.replace("{ retries", "Options { retries")})
        assert located(workspace) == "lost till.js::charge"
        assert [change.subject for change in workspace.why("till.rs::charge").history] == ["Port it"]


async def test_hovers_show_on_definitions_and_uses_while_a_line_is_half_typed(project):
    project.commit("Charge orders", {f"Till.{s.suffix}": s.file("Till", s.caller, s.function) for s in SAMPLES})
    with Workspace(project.root) as workspace:
        for sample in SAMPLES:
            workspace.remember(f"{ONCE} in {sample.suffix}", at=[sample.place("Till", "charge")])
    async with editing(project) as editor:
        for sample in SAMPLES:
            path, title = f"Till.{sample.suffix}", f"{ONCE} in {sample.suffix}"
            editor.open(path)
            await editor.sees(path, "charge(cart", title)
            assert await editor.raw_hover(path, "total") is None
            editor.type(path, "charge(cart)", "if (x) { log(\n    charge(cart)")
            hover = await editor.hover(path, "charge(Order" if sample.suffix == "java" else "charge(order")
            assert title in hover
            assert "changed" not in hover


@each_language
@pytest.mark.parametrize("typed", ["if (ready) {", "log(a,", "cart."])
def test_a_saved_syntax_error_stays_within_its_function(sample, typed):
    whole = Module(f"a.{sample.suffix}", sample.file("Till", sample.caller, sample.function))
    text = re.sub(r"(\s+)charge\(cart\);?", rf"\g<0>\1{typed}", whole.text)
    broken = Module(whole.path, text, mend=True)
    assert not broken.is_whole
    assert list(broken.symbols) == list(whole.symbols)
    name = list(whole.symbols)[-1]
    assert broken.symbols[name].fingerprint == whole.symbols[name].fingerprint


def test_a_suffix_in_capitals_reads_like_a_small_one(project):
    files = {f"OLD/TILL.{s.suffix.upper()}": s.file("TILL", s.caller, s.function) for s in SAMPLES}
    commit = project.commit("Charge orders, since nothing else brings money", files)
    with Workspace(project.root) as workspace:
        for sample, path in zip(SAMPLES, files, strict=True):
            place = f"{path}::{sample.place('TILL', 'charge').partition('::')[2]}"
            assert [change.commit for change in workspace.why(place).history] == [commit]


def test_a_field_that_ends_like_a_suffix_in_capitals_is_no_path(project):
    project.commit("Wait", {"t.go": "package t\n\nfunc Wait(ticker *time.Ticker) {\n\t<-ticker.C\n}\n"})
    with Workspace(project.root) as workspace:
        assert workspace.learn("ticker.C").facts[0].symbol == "Wait"
        assert "`Wait`" in workspace.plan("Stop reading ticker.C").tasks[0].text


@pytest.mark.parametrize(
    ("suffix", "source", "names"),
    [
        (
            "js",
            """const fs = require('fs'), LIMIT = 1
            export const f = async () => { function inner() {} }
            class A { static #g() {} h = () => {}; count = 0 }
            A.prototype.i = A.prototype.j = function () {}
            exports.k = make(); exports.alias = f; window.title = 'x'
            module.exports = { l() {}, m: () => {}, f }
            const api = { get() {}, url: '' }
            ;(function () { function n() {} })()
            export default function () {}""",
            "LIMIT f() A{} A.#g() A.h() A.i() A.j() k l() m() api api.get() n() default()",
        ),
        (
            "ts",
            """export interface I { f(): void; a: 1 }
            type T = 1; enum E { A }
            declare function f(): void; declare const c: 1
            abstract class A { abstract f(): void; get g() {} set g(v) {} }
            namespace N { export const h = (() => {}) as F }""",
            "I{} I.f() T{} E{} f() c A{} A.f() A.g() N.h()",
        ),
        (
            "go",
            "package a\nconst (\nA = iota\n_\nB\n)\nvar c, d = e, f\ntype (\nS[T any] struct{}\nI interface{ M() }\n)\n"
            "func (s *S[T]) M() {}\nfunc init() {}\nfunc init() {}",
            "A B c d S{} I{} I.M() S.M() init()",
        ),
        (
            "rs",
            """const A: u8 = 1; struct S<T>(T); enum E {} trait T { fn f(); } type R = u8;
            impl<'a, X> T for &'a S<X> { fn f() { fn inner() {} } }
            macro_rules! m { () => {} } mod tests { fn t() {} }""",
            "A S{} E{} T{} T.f() R{} S.f() m() tests.t()",
        ),
        (
            "java",
            """class A { static final int B = 1; int c; A() {} void f() {} void f(int a) { new R() { void g() {} }; }
            enum E { X; void g() {} } record P(int a) {} interface I { void h(); } }""",
            "A{} A.B A.A() A.f() A.E{} A.E.X A.E.g() A.P{} A.I{} A.I.h()",
        ),
        (
            "rb",
            """module N; LIMIT = 1; class A::B; def f?; def inner; end; end; def self.g; end; def h=(v); end; end
            module M; class << self; def i; end; end; private def j = 1; if x then def [](k); end end; end
            P = Struct.new(:a) do def l; end end; end; it("x") { def local; end }""",
            "N.LIMIT N.A.B{} N.A.B.f?() N.A.B.g() N.A.B.h=() N.M{} N.M.i() N.M.j() N.M.[]() N.P{} N.P.l()",
        ),
    ],
    ids=["js", "ts", "go", "rs", "java", "rb"],
)
def test_what_is_a_symbol(suffix, source, names):
    marks = {"class": "{}", "function": "()", "constant": ""}
    symbols = Module(f"a.{suffix}", source + "\n").symbols.values()
    assert " ".join(symbol.name + marks[symbol.kind] for symbol in symbols) == names


@each_language
def test_a_function_has_its_signature_doc_and_calls(sample):
    *_, symbol = Module(f"a.{sample.suffix}", sample.file("Till", sample.caller, sample.function)).symbols.values()
    assert symbol.details.signature == sample.function.split("\n")[1].strip(" {")
    assert symbol.details.doc == "Takes the money."
    assert symbol.details.calls[-1] == "send"


@pytest.mark.parametrize(
    ("suffix", "source", "decorators", "bases", "imported"),
    [
        ("ts", "/** Top. */\nimport {B} from 'x'\n@d(1)\nexport class A extends B implements C {}", "d(1)", "B C", "x"),
        ("go", '// Top.\npackage a\nimport "x/y"\ntype A struct { B; *y.C; d D }', "", "B y.C", "x/y"),
        ("rs", "//! Top.\nuse x::y::B;\n#[derive(D)]\nstruct A;\nimpl B for A {}", "derive(D)", "B", "x::y"),
        ("java", "/* Copyright */\n\n/** Top. */\nimport x.B;\n@D class A extends B implements C {}", "D", "B C", "x"),
        ("rb", "# frozen_string_literal: true\n\n# Top.\n\nrequire 'x'\nclass A < B; include C; end", "", "B C", "x"),
    ],
    ids=["ts", "go", "rs", "java", "rb"],
)
def test_a_class_has_its_decorators_and_bases(suffix, source, decorators, bases, imported):
    module = Module(f"a.{suffix}", source + "\n")
    details = module.symbols["A"].details
    assert (" ".join(details.decorators), " ".join(details.bases)) == (decorators, bases)
    assert (module.doc, [entry.module for entry in module.imports]) == ("Top.", [imported])


def nested(sample, depth, opener, closer):
    return sample.file("Till", sample.caller.replace("charge(cart)", f"{opener}\n" * depth + "pay()" + closer * depth))


@each_language
def test_deep_nesting_is_read_up_to_a_limit_and_skipped_past_it(project, sample):
    brackets = {"round": ("(", ")\n"), "curly": ("begin", ";end\n") if sample.suffix == "rb" else ("{", ";}\n")}
    for name, pair in brackets.items():
        project.write({f"{name}{depth}.{sample.suffix}": nested(sample, depth, *pair) for depth in (600, 5000)})
    code = Codebase(Git(project.root))
    for name in brackets:
        path = f"{name}600.{sample.suffix}"
        *_, symbol = code.parse(path).symbols.values()
        assert symbol.fingerprint.size
        line = next(number for number, line in enumerate(code.parse(path).lines, 1) if line.startswith("pay()"))
        assert code.use_at(path, line, 0).place == symbol.place
        assert "nested more than 2,000 levels" in code.flaw(f"{name}5000.{sample.suffix}")


@pytest.mark.parametrize(
    ("path", "before", "error"),
    [
        ("a.c", "int pay() { return 1; }\n", "=> operator "),
        ("a.java", "class pay {}\n", "+ }\n"),
        ("a.py", "def pay():\n    return 1\n", "=> é +\n"),
    ],
)
def test_a_long_run_of_like_errors_is_passed_over_and_a_table_is_read_whole(project, path, before, error):
    table = "int zeros[] = {\n" + "0, 0,\n" * 400 + "};\nint after() { return 1; }\n"
    odd = table.replace("[]", "[] __attribute__((aligned(16)))")
    project.write({path: before + error * 1000, "table.c": table, "odd.c": odd, "typed.c": table + "int f( { }\n"})
    code = Codebase(Git(project.root))
    assert "pay" in code.parse(path).symbols
    assert code.parse(path).root.descendant_count < 1000
    assert code.parse("table.c").root.descendant_count > 1600
    assert [code.parse(name).symbols["after"].line for name in ("table.c", "odd.c", "typed.c")] == [403] * 3


def test_files_that_would_stall_the_parser_are_skipped_with_a_reason(project):
    generics = "".join(f"A{n}<\n" for n in range(50_000)) + "f" + "".join(f"> // {n}\n" for n in range(50_000))
    project.write({"app.js": "function a(b){return c(b)}" * 5000, "a.ts": generics})
    with Workspace(project.root) as workspace:
        with pytest.raises(BackstoryError, match="minified"):
            workspace.why("app.js::a")
        with pytest.raises(BackstoryError, match="so deeply nested"):
            workspace.why("a.ts::a")
