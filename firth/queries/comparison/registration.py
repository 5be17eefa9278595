"""The declaration that all comparison queries share, including the server's limit on the size of an alignment."""

from functools import partial

from firth.core.embeddings import Embeddings
from firth.core.requests import QueryRequest
from firth.errors import InputError
from firth.queries.cost_limits import LARGE_COST
from firth.queries.registry import register_query

_MAX_SERVED_DIM = 1_536  # for two versions. The time to fit a rotation is at least quadratic in the dimension.


def check_alignment_size(versions: list[Embeddings], _: QueryRequest) -> None:
    """Raise `InputError` if aligning the dense versions among `versions` would take too long for a server."""
    dense = [version for version in versions if "dense" in version.abilities]
    if len(dense) < 2:
        return
    widest, limit = max(dense, key=lambda version: version.vectors.dim), int(_MAX_SERVED_DIM / (len(dense) - 1) ** 0.5)
    if widest.vectors.dim > limit:
        raise InputError(
            f"{widest.ref} has {widest.vectors.dim:,} dimensions, and the server aligns {len(dense)} versions of up to "
            f"{limit:,}. The command line and Python have no limit on a local store."
        )


register_comparison = partial(register_query, tag="comparison", cost=LARGE_COST, check_limits=check_alignment_size)
