"""Triton kernels compile without a writable home directory."""

import pytest


@pytest.mark.parametrize("is_writable", [True, False])
def test_the_cache_directory_is_replaced_only_if_it_is_not_writable(tmp_path, monkeypatch, is_writable):
    triton = pytest.importorskip("triton")
    from triton.runtime.cache import FileCacheManager

    from firth_trainer.cuda.jit import ensure_writable_cache

    if not is_writable:
        (tmp_path / "home").touch()
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "home" / "cache"))
    with triton.knobs.cache.scope():
        ensure_writable_cache()
        path = FileCacheManager("key").put(b"compiled", "kernel")
    assert path.startswith(str(tmp_path)) == is_writable
