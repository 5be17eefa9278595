"""Load generation that checks every response while an alias moves."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

_CLIENT_COUNT = 4


def swap_alias_under_load(store, url, models, swap_count):
    """Move `m@prod` through `models`, a dict by REF, and return the REFs that responded.

    Fails if a request fails, or if a response has results from a version other than the one that it names.
    """
    stop_event, refs = threading.Event(), list(models)

    def send_requests(seed):
        generator, served_refs = random.Random(seed), set()
        with httpx.Client(base_url=f"{url}/v1/models/m", trust_env=False, timeout=30) as client:
            while not stop_event.is_set():
                words = generator.sample(models[refs[0]].words, generator.choice([1, 1, 1, 5]))
                headers = {"connection": "close"} if generator.random() < 0.2 else {}  # to reach every worker
                if len(words) == 1:
                    response = client.get("neighbours", params={"word": words[0]}, headers=headers)
                else:
                    response = client.post("neighbours/batch", json={"queries": words}, headers=headers)
                body = response.raise_for_status().json()
                _check_neighbours(models[body["model"]], words, body)
                served_refs.add(body["model"])
        return served_refs

    with ThreadPoolExecutor(_CLIENT_COUNT) as executor:
        futures = [executor.submit(send_requests, seed) for seed in range(_CLIENT_COUNT)]
        try:
            for index in range(swap_count + 1):
                store.set_alias(refs[index % len(refs)], "prod")
                time.sleep(0.3)
        finally:
            stop_event.set()
    return set().union(*(future.result() for future in futures))


def _check_neighbours(model, words, body):
    responses = [item["answer"] for item in body["items"]] if "items" in body else [body]
    for word, response in zip(words, responses, strict=True):
        assert response["model"] == body["model"]
        for hit in response["results"][::9]:
            assert hit["score"] == pytest.approx(model.similarity(word, hit["word"]).score, abs=1e-4)
