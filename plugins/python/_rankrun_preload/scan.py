"""--preload auto: read the script, and list what it imports before it does its work.

We follow the statements in the order in which Python would run them, into the user's own
modules and into the functions that are called. A statement is "certain" if it runs whatever
the script's arguments are. Only certain imports of installed packages become steps.

Variables and sys.path decide how a later import behaves, so their changes become steps too.
At a change that we cannot reproduce, or a statement whose effect we do not know, we stop, and
leave all later imports to the workers.
"""
import ast
import contextlib
import copy
import os
import sys
from typing import Any, Iterator, Sequence

from . import constants, known_modules
from .constants import NotConstant
from .harmless_calls import is_harmless
from .locations import is_installed, is_users
from .source_files import SourceFile, locate_modules, locate_package, root_of
from .steps import ADD_TO_PATH, HIDE_VARIABLE, IMPORT, SET_VARIABLE, Step
from .variables import PER_WORKER, apply_changes

MAX_FILES = 500
# No library reads these in C as it is imported, so variables.py sees each module that does.
READ_IN_PYTHON_OR_LATER = (
    "HF_", "TRANSFORMERS_", "TOKENIZERS_", "WANDB_", "NCCL_", "CUDA_VISIBLE_DEVICES", *PER_WORKER)
# After these functions, we do not even preload what a package imports later by itself.
CHANGE_LATER_IMPORTS = {"load_dotenv", "setup_root", "set_root", "addsitedir", "patch_all",
                        "monkey_patch", "exec"}
FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef
# What a compound statement evaluates before its body.
HEADER_FIELDS = "iter", "subject", "test"
MAY_SKIP_A_CALL = ast.BoolOp, ast.IfExp, ast.Lambda, ast.comprehension


class Scanner:
    def __init__(self) -> None:
        self.steps: "list[Step]" = []
        self.files: "dict[str, SourceFile]" = {}
        self.functions: "dict[str, tuple[SourceFile, ast.FunctionDef]]" = {}
        self.unknown_variables = {"CUDA_VISIBLE_DEVICES", *PER_WORKER}
        self.stopped_at: "str | None" = None
        self.may_set_any_variable = False
        self.left_out: "set[str]" = set()

    def stop(self, file: SourceFile, node: Any) -> None:
        self.stopped_at = self.stopped_at or f"{os.path.basename(file.path)}:{node.lineno}"

    def evaluate(self, file: SourceFile, node: ast.expr) -> Any:
        return constants.evaluate(node, file.constants, self.unknown_variables)

    def read_value(self, file: SourceFile, node: ast.expr) -> Any:
        """Unlike evaluate, this takes a text such as "RANK" for a text."""
        return node.value if isinstance(node, ast.Constant) else self.evaluate(file, node)

    def scan_file(self, file: SourceFile, certain: bool) -> None:
        self.files[file.module] = file
        self.scan_block(file, file.tree.body, certain)

    def scan_block(self, file: SourceFile, block: Sequence[ast.AST], certain: bool) -> None:
        for node in block:
            certain = self.scan_statement(file, node, certain)

    def scan_statement(self, file: SourceFile, node: ast.AST, certain: bool) -> bool:
        """Return whether the next statement is certain."""
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            return self.scan_import(file, node, certain) and certain
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            self.scan_definition(file, node)
            return certain
        for header in *getattr(node, "items", []), *(
                getattr(node, field) for field in HEADER_FIELDS if hasattr(node, field)):
            self.scan_simple(file, header, False)
        if isinstance(node, ast.If):
            self.scan_if(file, node, certain)
        elif isinstance(node, (ast.Try, ast.With)):
            self.scan_block(file, node.body, certain)
            for field in "handlers", "orelse", "finalbody":
                self.scan_block(file, getattr(node, field, []), False)
        elif hasattr(node, "body") or hasattr(node, "cases"):
            forget_constants(file, node)
            for field in "body", "orelse", "cases":
                self.scan_block(file, getattr(node, field, []), False)
        else:
            self.scan_simple(file, node, certain)
        return certain and not any(isinstance(each, ast.Return) for each in ast.walk(node))

    def scan_definition(self, file: SourceFile, node: Any) -> None:
        """Decorators and the body of a class run at once, and a function when it is called."""
        for decorator in node.decorator_list:
            call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
            self.scan_simple(file, ast.copy_location(call, decorator), False)
        if isinstance(node, ast.ClassDef):
            scope = copy.copy(file)
            scope.constants, scope.module = dict(file.constants), f"{file.module}.{node.name}"
            self.scan_block(scope, node.body, False)
        elif isinstance(node, ast.FunctionDef):
            self.functions[f"{file.module}.{node.name}"] = file, node
            # This lets a decorator such as @size.setter pass for a method of a value.
            file.assigned.add(node.name)

    def scan_if(self, file: SourceFile, node: ast.If, certain: bool) -> None:
        try:
            block = node.body if self.evaluate(file, node.test) else node.orelse
        except NotConstant:
            block, certain = node.body + node.orelse, False
        self.scan_block(file, block, certain)

    def scan_import(self, file: SourceFile, node: "ast.Import | ast.ImportFrom",
                    certain: bool) -> bool:
        """Return whether the statement can succeed."""
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                bind(file, alias.asname or top, alias.name if alias.asname else top)
            return all(self.add_import(file, node, each.name, [], certain) for each in node.names)
        base = file.package.rsplit(".", node.level - 1)[0] if node.level else ""
        module = ".".join(filter(None, [base, node.module]))
        for alias in node.names:
            bind(file, alias.asname or alias.name, f"{module}.{alias.name}")
        return self.add_import(file, node, module, [alias.name for alias in node.names], certain)

    def packages(self) -> "list[str]":
        return [*dict.fromkeys(step.name.partition(".")[0] for step in self.steps
                               if step.kind == IMPORT)]

    def add_import(self, file: SourceFile, node: ast.AST, module: str, names: "list[str]",
                   certain: bool) -> bool:
        package = module.partition(".")[0]
        location = locate_package(package) if package not in ("", "rankrun") else ""
        if location and is_users(location):
            for name in module, *(f"{module}.{name}" for name in names):
                self.scan_module(name, certain)
        elif location and is_installed(location):
            if certain and self.stopped_at:
                self.left_out.add(package)
            elif certain:
                self.steps.append(Step(IMPORT, module, items=names or lazy_names(file, module)))
            elif package not in self.packages():
                self.stop(file, node)
        return location is not None

    def scan_module(self, name: str, certain: bool) -> None:
        for module, path in locate_modules(name):
            if len(self.files) == MAX_FILES:
                self.stopped_at = self.stopped_at or os.path.basename(path)
            elif module not in self.files and path.endswith(".py"):
                self.scan_file(SourceFile(module, path), certain)

    def scan_simple(self, file: SourceFile, node: ast.AST, certain: bool) -> None:
        parts = list(ast.walk(node))
        certain = certain and not any(isinstance(each, MAY_SKIP_A_CALL) for each in parts)
        for call in reversed(parts):
            if isinstance(call, ast.Call):
                self.scan_call(file, call, certain)
        value = node.value if isinstance(node, (ast.Assign, ast.AnnAssign)) else None
        for part in parts:
            if isinstance(getattr(part, "ctx", None), (ast.Store, ast.Del)):
                is_whole = part in getattr(node, "targets", [getattr(node, "target", None)])
                self.scan_target(file, part, value if is_whole and certain else None,
                                 certain and isinstance(node, ast.Delete))

    def scan_target(self, file: SourceFile, target: Any, value: "ast.expr | None",
                    is_deleted: bool) -> None:
        """value is None if it is not known."""
        owner = file.full_name(target.value if isinstance(target, ast.Subscript) else target)
        if owner == "os.environ" and isinstance(target, ast.Subscript):
            # Python 3.8 wraps the key in an ast.Index.
            key = target.slice if sys.version_info >= (3, 9) else getattr(target.slice, "value")
            self.set_variable(file, key, ast.Constant(None) if is_deleted else value)
        elif not isinstance(target, ast.Name) or owner in ("os.environ", "sys.path"):
            if getattr(root_of(target), "id", None) in file.imported:
                self.stop(file, target)
        elif value and is_imported_name(file, value):
            bind(file, target.id, file.full_name(value))
        else:
            file.assigned.add(target.id)
            try:
                if value is None:
                    raise NotConstant
                file.constants[target.id] = self.evaluate(file, value)
            except NotConstant:
                file.constants.pop(target.id, None)

    def scan_call(self, file: SourceFile, call: ast.Call, certain: bool) -> None:
        name = file.full_name(call.func)
        owner, _, method = name.rpartition(".")
        # A decorator may do anything before it calls the function, as Hydra's does.
        if name in self.functions and self.functions[name][1].decorator_list:
            self.stop(file, call)
        if name in self.functions:
            self.scan_function(*self.functions.pop(name), certain)
        elif owner == "sys.path" and method in ("insert", "append", "extend", "remove", "pop"):
            self.change_path(file, call, method, certain)
        elif name == "os.putenv" or owner == "os.environ" and method in (
                "setdefault", "pop", "update", "clear"):
            for key, value in self.variables_of(file, call, method):
                self.set_variable(file, key, value if certain else None)
        elif not is_harmless(file, call.func):
            self.stop(file, call)
            self.may_set_any_variable |= method in CHANGE_LATER_IMPORTS

    def scan_function(self, file: SourceFile, function: ast.FunctionDef, certain: bool) -> None:
        scope = copy.copy(file)
        scope.constants = dict(file.constants)
        forget_constants(scope, function.args)
        self.scan_block(scope, function.body, certain)
        for node in ast.walk(function):
            for name in node.names if isinstance(node, ast.Global) else []:
                file.constants.pop(name, None)

    def variables_of(self, file: SourceFile, call: ast.Call,
                     method: str) -> "Iterator[tuple[ast.expr, ast.expr | None]]":
        """Yield the key and the value of each change. The call stands for an unknown key."""
        key, value = [*call.args, call, call][:2]
        if method == "update":
            for argument in call.args:
                pairs = zip(argument.keys, argument.values) if isinstance(
                    argument, ast.Dict) else [(None, call)]
                yield from ((name or call, each) for name, each in pairs)
            yield from ((ast.Constant(each.arg) if each.arg else call, each.value)
                        for each in call.keywords)
        elif method == "pop":
            yield key, ast.Constant(None)
        elif method != "setdefault" or not (
                isinstance(key, ast.Constant) and key.value in os.environ):
            # putenv does not change os.environ, so we cannot reproduce it by a plain change.
            yield key, value if method == "setdefault" and isinstance(key, ast.Constant) else None

    def set_variable(self, file: SourceFile, key: ast.expr, value: "ast.expr | None") -> None:
        try:
            name = self.read_value(file, key)
        except NotConstant:
            self.stop(file, key)
            self.may_set_any_variable = True
            return
        name = str(name)
        with contextlib.suppress(NotConstant, TypeError, ValueError):
            if value is not None and name not in PER_WORKER:
                text = self.read_value(file, value)
                apply_changes(os.environ, {name: text})
                self.steps.append(Step(SET_VARIABLE, name, text))
                return
        self.unknown_variables.add(name)
        self.steps.append(Step(HIDE_VARIABLE, name))
        if not name.startswith(READ_IN_PYTHON_OR_LATER):
            self.stop(file, key if hasattr(key, "lineno") else value or file.tree.body[0])

    def change_path(self, file: SourceFile, call: ast.Call, method: str, certain: bool) -> None:
        """The exact index does not matter, but only whether installed packages come later."""
        with contextlib.suppress(NotConstant):
            if certain and (method, len(call.args)) in (("insert", 2), ("append", 1)):
                *index, folder = (self.evaluate(file, each) for each in call.args)
                is_first = index in ([0], [1])
                # Python ignores an entry that is no string, such as a Path.
                if isinstance(folder, str):
                    sys.path.insert(0 if is_first else len(sys.path), folder)
                    self.steps.append(Step(ADD_TO_PATH, folder, is_first=is_first))
                return
        self.stop(file, call)

    def add_later_imports(self) -> None:
        """These come during the script's work, when any of its functions may have run."""
        packages = self.packages()
        if self.may_set_any_variable or "torch" not in packages:
            return
        stopped_at = self.stopped_at
        for file in list(self.files.values()):
            for node in ast.walk(file.tree):
                if isinstance(node, FUNCTIONS):
                    self.scan_block(file, node.body, False)
        self.stopped_at = stopped_at
        self.steps += [Step(IMPORT, module) for package in packages
                       for module in known_modules.IMPORTED_LATER.get(package, [])
                       # An old release may lack the module, which is no cause for a warning.
                       if module in dict(locate_modules(module))]

    def warnings(self) -> "list[str]":
        missed = sorted(self.left_out & known_modules.FRAMEWORKS - {*self.packages()})
        return [f"each worker imports {', '.join(missed)} by itself, because {self.stopped_at} "
                "may change later imports in a way that only running it can tell; if they do "
                "not need that line, move it below them, and if they need variables, set those "
                "before rankrun starts"] if missed else []


def bind(file: SourceFile, name: str, full_name: str) -> None:
    file.imported[name] = full_name
    file.constants.pop(name, None)
    with contextlib.suppress(NotConstant):
        file.constants[name] = constants.imported_value(full_name)


def is_imported_name(file: SourceFile, node: ast.expr) -> bool:
    return "?" not in file.full_name(node) and getattr(root_of(node), "id", None) in file.imported


def forget_constants(file: SourceFile, node: ast.AST) -> None:
    for each in ast.walk(node):
        if isinstance(each, ast.arg):
            file.constants.pop(each.arg, None)
        elif isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load):
            file.constants.pop(each.id, None)


def lazy_names(file: SourceFile, module: str) -> "list[str]":
    if module not in known_modules.LAZY_PACKAGES:
        return []
    return sorted({node.attr for node in ast.walk(file.tree)
                   if isinstance(node, ast.Attribute) and file.full_name(node.value) == module})


def find_main_file(scanner: Scanner, kind: str, target: str) -> SourceFile:
    if kind == "-c":
        return SourceFile("__main__", "<string>", target)
    if kind != "-m":
        return SourceFile(
            "__main__", os.path.join(target, "__main__.py") if os.path.isdir(target) else target)
    *packages, (module, path) = locate_modules(f"{target}.__main__") or [(target, "")]
    for package in packages:
        scanner.scan_file(SourceFile(*package), True)
    file = SourceFile(module, path)
    file.constants["__name__"] = "__main__"
    return file


def scan(kind: str, target: str) -> "tuple[list[Step], list[str]]":
    """Return the steps and the warnings. kind is -m, -c or anything else for a script's path."""
    scanner, variables, path = Scanner(), dict(os.environ), list(sys.path)
    scanner.scan_file(find_main_file(scanner, kind, target), True)
    scanner.add_later_imports()
    sys.path[:] = path
    apply_changes(os.environ, {step.name: variables.get(step.name) for step in scanner.steps
                               if step.kind == SET_VARIABLE})
    return scanner.steps, scanner.warnings()
