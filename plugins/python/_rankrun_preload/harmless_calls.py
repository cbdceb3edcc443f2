"""The calls that --preload auto may pass over, since they cannot change a later import.

A preloaded import runs before all of the script's own statements. Any other call above it
might set a variable, a default or a handler that the import would have seen.
"""
import ast
import builtins

from .source_files import SourceFile, root_of
from .steps import is_within

# Each of these stands for all names below it too.
HARMLESS = """
    abc argparse ast collections contextlib.contextmanager contextlib.suppress copy dataclasses
    datetime enum functools getpass glob itertools json math operator pathlib platform pprint re
    string textwrap time typing typing_extensions warnings importlib.util.find_spec
    logging.getLogger socket.gethostname sys.exit
    os.path os.getenv os.getcwd os.getpid os.cpu_count os.listdir os.makedirs
    os.environ.get os.environ.copy os.environ.items os.environ.keys
    torch.no_grad torch.enable_grad torch.inference_mode torch.autocast torch.amp torch.compile
    torch.jit torch.device torch.cuda.is_available torch.cuda.device_count
    torch.distributed.elastic.multiprocessing.errors.record
    transformers.logging.get_logger transformers.utils.logging.get_logger
    hydra.main matplotlib.use yaml.safe_load""".split()
HARMLESS_BUILTINS = {*dir(builtins)} - {"exec", "eval", "setattr", "delattr", "__import__"}
# These configure a logger, which a package may configure too as it is imported.
HARMFUL_METHODS = {"setLevel", "addHandler", "removeHandler"}


def is_harmless(file: SourceFile, function: ast.expr) -> bool:
    root = root_of(function)
    if isinstance(root, ast.Name) and root.id in file.imported:
        return any(is_within(file.full_name(function), name) for name in HARMLESS)
    if isinstance(function, ast.Name):
        return function.id in HARMLESS_BUILTINS
    # This is a method of a value. The call that made the value has been judged by itself.
    return (isinstance(function, ast.Attribute) and function.attr not in HARMFUL_METHODS
            and (not isinstance(root, ast.Name) or root.id in file.assigned))
