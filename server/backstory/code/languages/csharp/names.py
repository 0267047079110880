"""What names mean in C#. A type may stand in any file, and is seen through its namespace."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

from tree_sitter import Node

from backstory.code.engine.layout import FileLayout
from backstory.code.engine.resolver import Aspect, NameUse, Referent, Resolver, only
from backstory.code.engine.rules import ImportedName
from backstory.code.engine.scopes import Binding
from backstory.code.module import Module
from backstory.code.nodes import field, holds, path_to, text
from backstory.code.symbols import Place, folders_above

_MOST_FILES_READ = 400
"""In a larger workspace a type is looked for only in the files that are named after it."""
_DECLARATION = re.compile(r"\b(?:class|struct|interface|enum|record(?: +(?:class|struct))?) +(\w+)")
_FOR_ALL_FILES = re.compile(r'^global using ([\w.]+);|<Using Include="([\w.]+)"', re.MULTILINE)


class _CSharpResolver(Resolver):
    def __init__(self, layout: FileLayout) -> None:
        super().__init__(layout)
        self._declared_in: dict[str, list[Module]] = {}

    def follow(self, module: Module, imported: ImportedName) -> Referent | None:
        entry = imported.entry
        return self._type(entry.name, [entry.module]) if entry.name else None

    def evaluate_name(self, module: Module, name: Node) -> Referent | None:
        parent = name.parent
        is_generic = parent is not None and parent.type == "generic_name"
        return super().evaluate_name(module, parent if parent and is_generic else name)

    def evaluate(self, module: Module, node: Node | None) -> Referent | None:
        if node is not None and node.type == "base":
            owner = self.own_type(module, node)
            return Referent(owner, Aspect.SUPER) if owner else None
        return super().evaluate(module, node)

    def access(self, module: Module, node: Node) -> Referent | None:
        owner, member = field(node, "expression") or field(node, "qualifier"), field(node, "name")
        name = module.grammar.type_name(member) if member else ""
        if (value := self.evaluate(module, owner)) is None:
            is_path = owner is not None and owner.end_byte - owner.start_byte < 200 and text(owner)[:1].isupper()
            return self._type(name, [text(owner)]) if is_path else None
        # A property stands for what it gives.
        if any(site.node.type == "property_declaration" for site in self.sites(value.place)):
            value = self.result(value)
        return self.member(value, name)

    def held(self, module: Module, binding: Binding) -> Referent | None:
        return super().held(module, replace(binding, type=None) if text(binding.type) == "var" else binding)

    def of_type(self, module: Module, written: Node | None) -> Referent | None:
        return super().of_type(module, written) if text(written) != "var" else None

    def usage(self, node: Node) -> NameUse:
        """A property may have the name of its type. Where a type is due, the type is meant."""
        while node.parent and node.parent.type in ("generic_name", "nullable_type", "array_type"):
            node = node.parent
        parent = node.parent
        is_type = parent is not None and (
            node in (field(parent, "type"), field(parent, "returns"))
            or parent.type in ("base_list", "type_argument_list")
        )
        return NameUse.NOT_CALLED if is_type else NameUse.ANY

    def around(self, module: Module, name: str, at: Node, usage: NameUse) -> Referent | None:
        """Each type around a use offers its members, inherited ones included."""
        bodies = {site.members: site for site in module.scopes.sites if site.members and holds(site.members, at)}
        for site in filter(None, map(bodies.get, path_to(module.root, at))):
            for _, place in self.lineage(Place(module.path, site.name)):
                if name == place.leaf:  # And not its constructor.
                    return Referent(place)
            if found := self.member(Referent(Place(module.path, site.name)), name, usage):
                return found
        return self.at_top(module, name, at, usage)

    def in_package(self, module: Module, name: str) -> Referent | None:
        steps = _namespace(module, None).split(".")
        for count in range(len(steps), -1, -1):
            if found := self._type(name, [".".join(steps[:count])]):
                return found
        used = {entry.module for entry in module.imports if not entry.name}
        return self._type(name, used | _used_by_all(self.layout, posixpath.dirname(module.path)))

    def declared_apart(self, owner: Place, name: str) -> Referent | None:
        """In another part of a partial class."""
        module = self.load(owner.path)
        if module is None or "partial " not in module.text:
            return None
        others = self._declaring(owner.symbol, [_namespace(module, owner.symbol)])
        return only(self.own(other, f"{owner.symbol}.{name}") for other in others)

    def _type(self, name: str, namespaces: Collection[str]) -> Referent | None:
        modules = self._declaring(name, namespaces)
        if len(modules) > 1 and all("partial " in module.text for module in modules):
            modules = [module for module in modules if posixpath.basename(module.path) == f"{name}.cs"]
        return only(self.own(module, name) for module in modules)

    def _declaring(self, name: str, namespaces: Collection[str]) -> list[Module]:
        if name not in self._declared_in:
            paths = dict.fromkeys([*self.layout.named(f"{name}.cs"), *_types(self.layout).get(name, ())])
            self._declared_in[name] = [each for each in self.layout.defining(paths, name) if name in each.found]
        return [module for module in self._declared_in[name] if _namespace(module, name) in namespaces]


def _namespace(module: Module, name: str | None) -> str:
    """That of a symbol, or else of the file's first."""
    found = module.found.get(name) if name else next(iter(module.found.values()), None)
    around = path_to(module.root, found.nodes[0])[::-1] if found else []
    for_file = [child for child in module.root.named_children if child.type == "file_scoped_namespace_declaration"]
    nodes = for_file or [node for node in around if node.type == "namespace_declaration"]
    return ".".join(text(field(node, "name")) for node in nodes)


@lru_cache(maxsize=1)
def _types(layout: FileLayout) -> dict[str, list[str]]:
    """The files that seemed to declare each type when the workspace was listed."""
    paths, found = [path for path in layout.sources if path.lower().endswith(".cs")], defaultdict(list)
    for path in paths if len(paths) <= _MOST_FILES_READ else ():
        for name in set(_DECLARATION.findall(layout.text(path))):
            found[name].append(path)
    return found


@lru_cache(maxsize=64)
def _used_by_all(layout: FileLayout, folder: str) -> frozenset[str]:
    """The namespaces that a project uses in all of its files, by its manifest or a file such as GlobalUsings.cs."""
    above = (folder, *folders_above(folder))
    paths = [path for each in above for suffix in (".csproj", "Usings.cs") for path in layout.within(each, suffix)]
    return frozenset("".join(groups) for path in paths for groups in _FOR_ALL_FILES.findall(layout.text(path)))


RESOLVER = _CSharpResolver
