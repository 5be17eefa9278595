"""URL paths that both the middleware and the routes need."""

MODELS_PATH, EMBEDDINGS_PATH, METRICS_PATH = "/v1/models", "/v1/embeddings", "/metrics"
RERANK_PATHS = ("/v1/rerank", "/v2/rerank")
TEI_BASE_PATH = f"{MODELS_PATH}/{{ref}}"
TEI_EMBED_PATH, TEI_RERANK_PATH = f"{TEI_BASE_PATH}/embed", f"{TEI_BASE_PATH}/rerank"
PROTOCOL_PATHS = frozenset({EMBEDDINGS_PATH, *RERANK_PATHS, TEI_BASE_PATH, TEI_EMBED_PATH, TEI_RERANK_PATH})
SWAGGER_ASSETS_PATH, EXPLORER_ASSETS_PATH = "/static-offline-docs", "/explorer"
HEALTH_ROUTES = frozenset({"/healthz", "/readyz"})
# These need no API key, and are not rate limited.
PUBLIC_ROUTES = HEALTH_ROUTES | {"/", "/docs", "/openapi.json", SWAGGER_ASSETS_PATH, EXPLORER_ASSETS_PATH}
# These use no request slot, so they respond even when the server is overloaded.
UNMETERED_ROUTES = PUBLIC_ROUTES | {METRICS_PATH}
