"""Input limits shared by request validation and word lookup. This module has no imports, to keep the client light."""

MAX_WORD_LENGTH = 1_000  # characters
MAX_EMBEDDED_TEXTS = 2_048  # in one HTTP request; the same limit as OpenAI's
MAX_FILTER_DEPTH = 16  # levels of $and and $or
MAX_FILTER_CONDITIONS = 256  # comparisons in one filter
MAX_FILTER_OPERANDS = 20_000  # values in one filter, including all elements of $in and $nin
