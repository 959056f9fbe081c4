"""The board's code must run on numpy 1.26, which the GPU wheel of onnxruntime for JetPack 6 needs."""

import ast
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

NEW_ATTRIBUTES = {"mT", "to_device"}
NEW_FUNCTIONS = {
    "np": {
        *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "pow", "bool", "long", "ulong", "strings"),
        *("astype", "concat", "isdtype", "permute_dims", "matrix_transpose", "unstack", "trapezoid"),
        *("vecdot", "matvec", "vecmat", "cumulative_sum", "cumulative_prod", "bitwise_count", "bitwise_invert"),
        *("unique_all", "unique_counts", "unique_inverse", "unique_values"),
    },
    "np.linalg": {
        *("cross", "diagonal", "matmul", "matrix_norm", "matrix_transpose", "outer", "svdvals", "tensordot", "trace"),
        *("vecdot", "vector_norm"),
    },
}


def needs_numpy_2(source):
    return [
        ast.unparse(node)
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute)
        and (node.attr in NEW_ATTRIBUTES or node.attr in NEW_FUNCTIONS.get(ast.unparse(node.value), ()))
    ]


def test_the_boards_code_uses_no_name_that_came_with_numpy_2():
    assert needs_numpy_2("np.concat([a.mT, np.linalg.norm(a)])") == ["np.concat", "a.mT"]
    sources = [*ROOT.glob("edge/**/*.py"), *ROOT.glob("doorsight/commands/*.py")]
    found = {str(path.relative_to(ROOT)): needs_numpy_2(path.read_text()) for path in sources}
    assert sources and {path: names for path, names in found.items() if names} == {}, "see arrays.transposed"
