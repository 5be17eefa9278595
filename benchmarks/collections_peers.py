"""The peers of the collection benchmark: Qdrant's engine and pgvector, each behind FastAPI with model2vec.

Both have indexes on the filtered fields, return the same fields as Firth, and serialise with orjson. The search
parameters are part of each request, so that the benchmark can tune them.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import orjson
from fastapi import FastAPI, Response
from model2vec import StaticModel
from pydantic import BaseModel

from benchmarks.collections_data import VALUE_COUNTS

_BATCH_SIZE = 4_096
_HYBRID_CANDIDATE_COUNT = 20  # from each of Qdrant's two searches, as in Firth
_COLUMNS = ("text", *VALUE_COUNTS, "price")
_POSTGRES_USER = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.


class SearchBody(BaseModel):
    """Firth's request, and a peer's search parameters."""

    text: str
    k: int = 10
    filter: dict | None = None
    mode: str = "dense"
    ef: int = 0  # the size of HNSW's candidate list; 0 scans the matching rows
    quantized: bool = False


def _respond(results: list[dict]) -> Response:
    return Response(orjson.dumps({"results": results}), media_type="application/json")


def build_qdrant(directory: Path, records: list[dict], model_name: str, *, with_bm25: bool) -> None:
    """Encode `records`, and build a shard with the default HNSW graph, int8 copies and payload indexes."""
    import qdrant_edge as qdrant

    model, bm25 = StaticModel.from_pretrained(model_name), qdrant.Bm25()
    config = qdrant.EdgeConfig(
        vectors={"dense": qdrant.EdgeVectorParams(model.dim, qdrant.Distance.Cosine)},
        sparse_vectors={"bm25": qdrant.EdgeSparseVectorParams(modifier=qdrant.Modifier.Idf)} if with_bm25 else None,
        quantization_config=qdrant.ScalarQuantizationConfig(qdrant.ScalarType.Int8, 0.99, always_ram=True),
        optimizers=qdrant.EdgeOptimizersConfig(default_segment_number=1, max_segment_size=10**8),
    )
    directory.mkdir(parents=True)
    shard = qdrant.EdgeShard.create(str(directory), config)
    for field in VALUE_COUNTS:
        shard.update(qdrant.UpdateOperation.create_field_index(field, qdrant.PayloadSchemaType.Keyword))
    shard.update(qdrant.UpdateOperation.create_field_index("price", qdrant.PayloadSchemaType.Float))
    for start in range(0, len(records), _BATCH_SIZE):
        batch, points = records[start : start + _BATCH_SIZE], []
        for record, vector in zip(batch, model.encode([record["text"] for record in batch]).tolist(), strict=True):
            vectors = {"dense": vector} | ({"bm25": bm25.embed_document(record["text"])} if with_bm25 else {})
            points.append(qdrant.Point(record["id"], vectors, {name: record[name] for name in _COLUMNS}))
        shard.update(qdrant.UpdateOperation.upsert_points(points))
    shard.optimize()
    shard.close()


def create_qdrant_app() -> FastAPI:
    """Serve the shard in $PEER_DIRECTORY. `/search` runs on the event loop, and `/threads/search` in a thread pool."""
    import qdrant_edge as qdrant

    app, shard = FastAPI(), qdrant.EdgeShard.load(os.environ["PEER_DIRECTORY"])
    model, bm25 = StaticModel.from_pretrained(os.environ["PEER_MODEL"]), qdrant.Bm25()

    def make_condition(field: str, value: object) -> object:
        if isinstance(value, dict):
            return qdrant.FieldCondition(field, range=qdrant.RangeFloat(gte=value["$gte"], lt=value["$lt"]))
        return qdrant.FieldCondition(field, match=qdrant.MatchValue(value))

    @app.post("/threads/search")
    def search(body: SearchBody) -> Response:
        dense = qdrant.Query.Nearest(model.encode([body.text])[0].tolist(), "dense")
        conditions = (
            qdrant.Filter(must=[make_condition(*item) for item in body.filter.items()]) if body.filter else None
        )
        quantization = qdrant.QuantizationSearchParams(ignore=not body.quantized, rescore=True, oversampling=2.0)
        params = qdrant.SearchParams(hnsw_ef=body.ef or None, exact=not body.ef, quantization=quantization)
        if body.mode == "hybrid":
            sparse = qdrant.Query.Nearest(bm25.embed_query(body.text), "bm25")
            prefetches = [
                qdrant.Prefetch(_HYBRID_CANDIDATE_COUNT, dense, params=params, filter=conditions),
                qdrant.Prefetch(_HYBRID_CANDIDATE_COUNT, sparse, filter=conditions),
            ]
            request = qdrant.QueryRequest(body.k, query=qdrant.Fusion.Rrf(60), prefetches=prefetches, with_payload=True)
            hits = shard.query(request)
        else:
            hits = shard.search(
                qdrant.SearchRequest(dense, body.k, filter=conditions, params=params, with_payload=True)
            )
        return _respond([{"id": hit.id, "score": hit.score, "fields": hit.payload} for hit in hits])

    @app.post("/search")
    async def search_inline(body: SearchBody) -> Response:
        return search(body)

    return app


@contextmanager
def run_postgres(directory: Path) -> Iterator[None]:
    """Run PostgreSQL on a Unix socket in `directory`, and create its cluster there if there is none."""

    def run_command(*command: object) -> None:
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL, user=_POSTGRES_USER, cwd="/")

    if not directory.exists():
        directory.mkdir(parents=True)
        if _POSTGRES_USER:
            shutil.chown(directory, _POSTGRES_USER)
        run_command("initdb", "--username", "benchmark", "--encoding", "UTF8", directory)
    settings = f"-h '' -k {directory} -c shared_buffers=2GB -c maintenance_work_mem=2GB -c jit=off -c fsync=off"
    run_command("pg_ctl", "start", "--pgdata", directory, "--log", directory / "log", "--options", settings)
    try:
        yield
    finally:
        run_command("pg_ctl", "stop", "--pgdata", directory)


async def build_pgvector(directory: Path, records: list[dict], model_name: str) -> None:
    """Load `records` into the running server, with the default HNSW graph and a B-tree for each field."""
    import asyncpg
    from pgvector.asyncpg import register_vector

    model = StaticModel.from_pretrained(model_name)
    connection = await asyncpg.connect(host=str(directory), user="benchmark", database="postgres")
    await connection.execute("CREATE EXTENSION vector")
    await register_vector(connection)
    columns = "id int, text text, " + ", ".join(f"{name} text" for name in VALUE_COUNTS) + ", price float8"
    await connection.execute(f"CREATE TABLE records ({columns}, embedding vector({model.dim}) STORAGE PLAIN)")
    vectors = model.encode([record["text"] for record in records])
    rows = ((*record.values(), vector) for record, vector in zip(records, vectors, strict=True))
    await connection.copy_records_to_table("records", records=rows)
    for column in _COLUMNS[1:]:
        await connection.execute(f"CREATE INDEX ON records ({column})")
    await connection.execute("CREATE INDEX ON records USING hnsw (embedding vector_ip_ops)")
    await connection.execute("VACUUM ANALYZE records")
    await connection.close()


def create_pgvector_app() -> FastAPI:
    """Serve the database in $PEER_DIRECTORY, with one connection pool for each value of `ef`."""
    import asyncpg
    from pgvector.asyncpg import register_vector

    model, pools = StaticModel.from_pretrained(os.environ["PEER_MODEL"]), {}

    async def skip_reset(_: object) -> None:
        """Save the round trip that resets a released connection."""

    def create_pool(ef: int) -> asyncpg.Pool:
        settings = {"hnsw.ef_search": str(ef), "hnsw.iterative_scan": "relaxed_order"} if ef else {}
        address = {"host": os.environ["PEER_DIRECTORY"], "user": "benchmark", "database": "postgres"}
        options = {"init": register_vector, "reset": skip_reset, "server_settings": settings}
        return asyncpg.create_pool(min_size=0, max_size=os.cpu_count() + 2, **address, **options)

    @asynccontextmanager
    async def close_pools(_: FastAPI):
        yield
        for pool in pools.values():
            pool.terminate()

    app = FastAPI(lifespan=close_pools)

    @app.post("/search")
    async def search(body: SearchBody) -> Response:
        if body.ef not in pools:
            pools[body.ef] = await create_pool(body.ef)
        condition, values = "true", []
        if "price" in (body.filter or ()):
            condition, values = "price >= $3 AND price < $4", body.filter["price"].values()
        elif body.filter:
            [field] = VALUE_COUNTS.keys() & body.filter.keys()
            condition, values = f"{field} = $3", [body.filter[field]]
        distance = "embedding <#> $1" if body.ef else "(embedding <#> $1) + 0"  # The sum cannot use the HNSW index.
        query = f"SELECT id, {distance}, {', '.join(_COLUMNS)} FROM records WHERE {condition} ORDER BY 2 LIMIT $2"
        rows = await pools[body.ef].fetch(query, model.encode([body.text])[0], body.k, *values)
        return _respond(
            [{"id": row[0], "score": -row[1], "fields": dict(zip(_COLUMNS, row[2:], strict=True))} for row in rows]
        )

    return app
