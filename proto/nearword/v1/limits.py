"""What a server accepts in one request. The Python clients split larger batches to fit."""

MAX_K = 10_000
MAX_BATCH = 10_000
MAX_RESULTS = 100_000
MAX_VECTOR_VALUES = 1_000_000
MAX_INPUT_VALUES = 30_000_000
"""Words in one sum or set, times the dimension."""
MAX_FILTER_WORDS = 1_000_000
MAX_MESSAGE_BYTES = 16 * 2**20
MAX_FIELDS = 2_000_000
"""Fields and list items in one request, however they are nested."""
MAX_CALLS_PER_MESSAGE = 1_000
MAX_ITEMS_WITH_SUGGESTIONS = 10
