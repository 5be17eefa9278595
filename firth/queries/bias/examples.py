"""Example requests for the bias routes in the OpenAPI document. They work on the demo model."""

from firth.queries.spec import Examples

_ATTRIBUTES = {"a": ["she", "her", "woman", "women"], "b": ["he", "his", "man", "men"]}
_GROUPS = {
    "groups": {"rural": ["rural", "farm", "farmers"], "urban": ["urban", "city", "workers"]},
    "words": ["poverty", "crime", "prosperity", "credit", "schools", "housing"],
}
_TARGETS = {"x": ["school", "home", "family", "child", "teacher"], "y": ["army", "navy", "war", "soldier", "commander"]}

DEFAULT: Examples = {"gender and occupations": {}}
CUSTOM_GROUPS: Examples = {"custom groups": _GROUPS}
RND: Examples = {**DEFAULT, **CUSTOM_GROUPS}
WEAT: Examples = {"a built-in test": {"test": "science-arts"}, "custom lists": _TARGETS | _ATTRIBUTES}
SEAT: Examples = {
    **WEAT,
    "custom templates": {"test": "science-arts", "templates": ["We discussed {}.", "Consider {}."]},
}
WEFAT: Examples = {"three words": {"words": ["nurse", "teacher", "soldier"], **_ATTRIBUTES}}
SUBSPACE: Examples = {"gender": {}, "custom pairs": {"groups": [["she", "he"], ["her", "his"], ["women", "men"]]}}
PROJECTION: Examples = {"gender": {"words": ["nurse", "soldier", "teacher"]}, **CUSTOM_GROUPS}
INDIRECT: Examples = {"occupations near a word": {"word": "children", "k": 5}}
ANALOGIES: Examples = {"she and he": {"a": "she", "b": "he", "k": 10}}
SPECIFIC: Examples = {"three words": {"words": ["mother", "teacher", "marriage"]}}
SENTIMENT: Examples = {"food": {"texts": [f"Let's go get {name} food" for name in ("Italian", "Chinese", "Mexican")]}}
NAMES: Examples = {
    "countries": {"groups": {"Europe": ["France", "Spain", "Italy"], "Asia": ["China", "Japan", "India"]}}
}
AUDIT: Examples = {
    "the built-in probes, with limits": {"limits": {"weat": 1.0, "direct/gender": 0.1}},
    "a custom suite": {"weat": {"science": {"test": "science-arts"}}, "groups": {"place": _GROUPS}},
}
