"""The handlers for audits. Each single probe is registered in the module that computes it."""

from firth.core.embeddings import Embeddings
from firth.queries.bias import examples
from firth.queries.bias.audit import run_audit
from firth.queries.bias.schemas import AuditRequest, AuditResponse, BuiltInAuditRequest
from firth.queries.cost_limits import LARGE_COST
from firth.queries.registry import register_query


@register_query("bias/audit", ["GET"], tag="bias", cost=LARGE_COST)
def get_built_in_audit(embeddings: Embeddings, _: BuiltInAuditRequest) -> AuditResponse:
    """Run every built-in probe, and correct the p-values for multiple testing."""
    return run_audit(embeddings, AuditRequest())


@register_query("bias/audit", ["POST"], tag="bias", cost=LARGE_COST, examples=examples.AUDIT)
def audit_model(embeddings: Embeddings, request: AuditRequest) -> AuditResponse:
    """Run an audit with limits, or with a custom suite of probes."""
    return run_audit(embeddings, request).model_copy(deep=True)  # The caller must not modify the cached audit.
