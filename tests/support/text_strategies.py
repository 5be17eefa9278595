"""Hypothesis strategies for text."""

from hypothesis import strategies as st

EDGE_CASE_TEXT = st.text(
    st.sampled_from("aZ9 \n\t'’_.-é\u0301Σ\u00ad\u200c\u2028中国人ไทยि") | st.characters(codec="utf-8")
)
