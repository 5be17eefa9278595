"""ETag and Cache-Control headers."""

import shutil

import pytest

import firth
from tests.support.requests import make_auth_header


@pytest.mark.parametrize("route", ["neighbours?word=king", "neighbours?word=king&exclude=a&exclude=b", "synonyms.txt"])
def test_only_pinned_versions_are_cacheable(create_client, royal_model, store, route):
    client, path = create_client(), f"/v1/models/royal@1/{route}"
    first = client.get(path).headers
    assert first["cache-control"] == "public, max-age=86400, immutable"
    revalidated = create_client().get(path, headers={"if-none-match": f'"other", {first["etag"]}'})
    assert (revalidated.status_code, revalidated.content) == (304, b"")
    assert revalidated.headers["etag"] == first["etag"]
    authenticated = create_client(api_keys=["k"]).get(path, headers=make_auth_header("k"))
    assert authenticated.headers["cache-control"].startswith("private")
    for other in (path.replace("@1", ""), path.replace("@1", "@latest"), "/v1/models/royal@1/vector?word=kign"):
        headers = client.get(other, headers={"if-none-match": first["etag"]}).headers
        assert headers["cache-control"] == "no-store"
        assert "etag" not in headers
    shutil.rmtree(store.root)
    firth.publish("royal", ["king", "b"], [[1], [2]])
    assert create_client().get(path, headers={"if-none-match": first["etag"]}).status_code == 200


def test_description_etag_changes_with_aliases(create_client, royal_model, store):
    client = create_client()
    headers = {"if-none-match": client.get("/v1/models/royal@1").headers["etag"]}
    assert client.get("/v1/models/royal@1", headers=headers).status_code == 304
    store.set_alias("royal@1", "prod")
    assert client.get("/v1/models/royal@1", headers=headers).json()["aliases"] == {"prod": 1}
