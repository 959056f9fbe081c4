from tests.support.haste import haste  # noqa: F401
