from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AnalogyMethod(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ANALOGY_METHOD_UNSPECIFIED: _ClassVar[AnalogyMethod]
    ANALOGY_METHOD_ADD: _ClassVar[AnalogyMethod]
    ANALOGY_METHOD_MUL: _ClassVar[AnalogyMethod]
    ANALOGY_METHOD_DIRECTION: _ClassVar[AnalogyMethod]
ANALOGY_METHOD_UNSPECIFIED: AnalogyMethod
ANALOGY_METHOD_ADD: AnalogyMethod
ANALOGY_METHOD_MUL: AnalogyMethod
ANALOGY_METHOD_DIRECTION: AnalogyMethod

class RankingOptions(_message.Message):
    __slots__ = ("exact", "min_score", "exclude", "among", "within_first", "among_set", "exclude_set")
    EXACT_FIELD_NUMBER: _ClassVar[int]
    MIN_SCORE_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    AMONG_FIELD_NUMBER: _ClassVar[int]
    WITHIN_FIRST_FIELD_NUMBER: _ClassVar[int]
    AMONG_SET_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_SET_FIELD_NUMBER: _ClassVar[int]
    exact: bool
    min_score: float
    exclude: _containers.RepeatedScalarFieldContainer[str]
    among: WordList
    within_first: int
    among_set: str
    exclude_set: str
    def __init__(self, exact: bool = ..., min_score: _Optional[float] = ..., exclude: _Optional[_Iterable[str]] = ..., among: _Optional[_Union[WordList, _Mapping]] = ..., within_first: _Optional[int] = ..., among_set: _Optional[str] = ..., exclude_set: _Optional[str] = ...) -> None: ...

class WordList(_message.Message):
    __slots__ = ("words",)
    WORDS_FIELD_NUMBER: _ClassVar[int]
    words: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, words: _Optional[_Iterable[str]] = ...) -> None: ...

class Error(_message.Message):
    __slots__ = ("code", "message", "unknown_words", "unknown_words_omitted", "example_words", "unknown_index", "index_names")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_WORDS_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_WORDS_OMITTED_FIELD_NUMBER: _ClassVar[int]
    EXAMPLE_WORDS_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_INDEX_FIELD_NUMBER: _ClassVar[int]
    INDEX_NAMES_FIELD_NUMBER: _ClassVar[int]
    code: int
    message: str
    unknown_words: _containers.RepeatedCompositeFieldContainer[UnknownWord]
    unknown_words_omitted: int
    example_words: _containers.RepeatedScalarFieldContainer[str]
    unknown_index: str
    index_names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, code: _Optional[int] = ..., message: _Optional[str] = ..., unknown_words: _Optional[_Iterable[_Union[UnknownWord, _Mapping]]] = ..., unknown_words_omitted: _Optional[int] = ..., example_words: _Optional[_Iterable[str]] = ..., unknown_index: _Optional[str] = ..., index_names: _Optional[_Iterable[str]] = ...) -> None: ...

class UnknownWord(_message.Message):
    __slots__ = ("word", "suggestions")
    WORD_FIELD_NUMBER: _ClassVar[int]
    SUGGESTIONS_FIELD_NUMBER: _ClassVar[int]
    word: str
    suggestions: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, word: _Optional[str] = ..., suggestions: _Optional[_Iterable[str]] = ...) -> None: ...

class GetInfoRequest(_message.Message):
    __slots__ = ("index",)
    INDEX_FIELD_NUMBER: _ClassVar[int]
    index: str
    def __init__(self, index: _Optional[str] = ...) -> None: ...

class GetInfoResponse(_message.Message):
    __slots__ = ("size", "dimension", "kind", "factory", "recall", "stored_lists", "source", "fingerprint", "frequencies", "sets", "build_id", "subwords", "index", "version")
    class RecallEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class SetsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: SetInfo
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[SetInfo, _Mapping]] = ...) -> None: ...
    SIZE_FIELD_NUMBER: _ClassVar[int]
    DIMENSION_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    FACTORY_FIELD_NUMBER: _ClassVar[int]
    RECALL_FIELD_NUMBER: _ClassVar[int]
    STORED_LISTS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    FREQUENCIES_FIELD_NUMBER: _ClassVar[int]
    SETS_FIELD_NUMBER: _ClassVar[int]
    BUILD_ID_FIELD_NUMBER: _ClassVar[int]
    SUBWORDS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    size: int
    dimension: int
    kind: str
    factory: str
    recall: _containers.ScalarMap[str, float]
    stored_lists: int
    source: str
    fingerprint: str
    frequencies: str
    sets: _containers.MessageMap[str, SetInfo]
    build_id: str
    subwords: str
    index: str
    version: int
    def __init__(self, size: _Optional[int] = ..., dimension: _Optional[int] = ..., kind: _Optional[str] = ..., factory: _Optional[str] = ..., recall: _Optional[_Mapping[str, float]] = ..., stored_lists: _Optional[int] = ..., source: _Optional[str] = ..., fingerprint: _Optional[str] = ..., frequencies: _Optional[str] = ..., sets: _Optional[_Mapping[str, SetInfo]] = ..., build_id: _Optional[str] = ..., subwords: _Optional[str] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class SetInfo(_message.Message):
    __slots__ = ("lines", "known", "labels")
    LINES_FIELD_NUMBER: _ClassVar[int]
    KNOWN_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    lines: int
    known: int
    labels: int
    def __init__(self, lines: _Optional[int] = ..., known: _Optional[int] = ..., labels: _Optional[int] = ...) -> None: ...

class ListIndexesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListIndexesResponse(_message.Message):
    __slots__ = ("indexes",)
    INDEXES_FIELD_NUMBER: _ClassVar[int]
    indexes: _containers.RepeatedCompositeFieldContainer[GetInfoResponse]
    def __init__(self, indexes: _Optional[_Iterable[_Union[GetInfoResponse, _Mapping]]] = ...) -> None: ...

class GetSimilarityRequest(_message.Message):
    __slots__ = ("a", "b", "index")
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    a: str
    b: str
    index: str
    def __init__(self, a: _Optional[str] = ..., b: _Optional[str] = ..., index: _Optional[str] = ...) -> None: ...

class GetSimilarityResponse(_message.Message):
    __slots__ = ("score", "index", "version")
    SCORE_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    score: float
    index: str
    version: int
    def __init__(self, score: _Optional[float] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class FindNeighboursRequest(_message.Message):
    __slots__ = ("word", "k", "options", "index")
    WORD_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    word: str
    k: int
    options: RankingOptions
    index: str
    def __init__(self, word: _Optional[str] = ..., k: _Optional[int] = ..., options: _Optional[_Union[RankingOptions, _Mapping]] = ..., index: _Optional[str] = ...) -> None: ...

class FindNeighboursResponse(_message.Message):
    __slots__ = ("words", "scores", "index", "version")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    words: _containers.RepeatedScalarFieldContainer[str]
    scores: _containers.RepeatedScalarFieldContainer[float]
    index: str
    version: int
    def __init__(self, words: _Optional[_Iterable[str]] = ..., scores: _Optional[_Iterable[float]] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class SolveAnalogyRequest(_message.Message):
    __slots__ = ("a", "b", "c", "k", "method", "options", "index")
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    C_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    a: str
    b: str
    c: str
    k: int
    method: AnalogyMethod
    options: RankingOptions
    index: str
    def __init__(self, a: _Optional[str] = ..., b: _Optional[str] = ..., c: _Optional[str] = ..., k: _Optional[int] = ..., method: _Optional[_Union[AnalogyMethod, str]] = ..., options: _Optional[_Union[RankingOptions, _Mapping]] = ..., index: _Optional[str] = ...) -> None: ...

class SolveAnalogyResponse(_message.Message):
    __slots__ = ("words", "scores", "index", "version")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    words: _containers.RepeatedScalarFieldContainer[str]
    scores: _containers.RepeatedScalarFieldContainer[float]
    index: str
    version: int
    def __init__(self, words: _Optional[_Iterable[str]] = ..., scores: _Optional[_Iterable[float]] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class Term(_message.Message):
    __slots__ = ("word", "weight")
    WORD_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    word: str
    weight: float
    def __init__(self, word: _Optional[str] = ..., weight: _Optional[float] = ...) -> None: ...

class FindMostSimilarRequest(_message.Message):
    __slots__ = ("positive", "negative", "k", "options", "index")
    POSITIVE_FIELD_NUMBER: _ClassVar[int]
    NEGATIVE_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    positive: _containers.RepeatedCompositeFieldContainer[Term]
    negative: _containers.RepeatedCompositeFieldContainer[Term]
    k: int
    options: RankingOptions
    index: str
    def __init__(self, positive: _Optional[_Iterable[_Union[Term, _Mapping]]] = ..., negative: _Optional[_Iterable[_Union[Term, _Mapping]]] = ..., k: _Optional[int] = ..., options: _Optional[_Union[RankingOptions, _Mapping]] = ..., index: _Optional[str] = ...) -> None: ...

class FindMostSimilarResponse(_message.Message):
    __slots__ = ("words", "scores", "index", "version")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    words: _containers.RepeatedScalarFieldContainer[str]
    scores: _containers.RepeatedScalarFieldContainer[float]
    index: str
    version: int
    def __init__(self, words: _Optional[_Iterable[str]] = ..., scores: _Optional[_Iterable[float]] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class SearchVectorRequest(_message.Message):
    __slots__ = ("vector", "k", "options", "index")
    VECTOR_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    vector: _containers.RepeatedScalarFieldContainer[float]
    k: int
    options: RankingOptions
    index: str
    def __init__(self, vector: _Optional[_Iterable[float]] = ..., k: _Optional[int] = ..., options: _Optional[_Union[RankingOptions, _Mapping]] = ..., index: _Optional[str] = ...) -> None: ...

class SearchVectorResponse(_message.Message):
    __slots__ = ("words", "scores", "index", "version")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    words: _containers.RepeatedScalarFieldContainer[str]
    scores: _containers.RepeatedScalarFieldContainer[float]
    index: str
    version: int
    def __init__(self, words: _Optional[_Iterable[str]] = ..., scores: _Optional[_Iterable[float]] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class GetOffsetSimilarityRequest(_message.Message):
    __slots__ = ("a", "b", "c", "d", "index")
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    C_FIELD_NUMBER: _ClassVar[int]
    D_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    a: str
    b: str
    c: str
    d: str
    index: str
    def __init__(self, a: _Optional[str] = ..., b: _Optional[str] = ..., c: _Optional[str] = ..., d: _Optional[str] = ..., index: _Optional[str] = ...) -> None: ...

class GetOffsetSimilarityResponse(_message.Message):
    __slots__ = ("score", "index", "version")
    SCORE_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    score: float
    index: str
    version: int
    def __init__(self, score: _Optional[float] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class GetSetSimilarityRequest(_message.Message):
    __slots__ = ("words", "others", "index")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    OTHERS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    words: _containers.RepeatedScalarFieldContainer[str]
    others: _containers.RepeatedScalarFieldContainer[str]
    index: str
    def __init__(self, words: _Optional[_Iterable[str]] = ..., others: _Optional[_Iterable[str]] = ..., index: _Optional[str] = ...) -> None: ...

class GetSetSimilarityResponse(_message.Message):
    __slots__ = ("score", "index", "version")
    SCORE_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    score: float
    index: str
    version: int
    def __init__(self, score: _Optional[float] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class FindOddOneOutRequest(_message.Message):
    __slots__ = ("words", "index")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    words: _containers.RepeatedScalarFieldContainer[str]
    index: str
    def __init__(self, words: _Optional[_Iterable[str]] = ..., index: _Optional[str] = ...) -> None: ...

class FindOddOneOutResponse(_message.Message):
    __slots__ = ("word", "index", "version")
    WORD_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    word: str
    index: str
    version: int
    def __init__(self, word: _Optional[str] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class GetRankRequest(_message.Message):
    __slots__ = ("a", "b", "options", "index")
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    a: str
    b: str
    options: RankingOptions
    index: str
    def __init__(self, a: _Optional[str] = ..., b: _Optional[str] = ..., options: _Optional[_Union[RankingOptions, _Mapping]] = ..., index: _Optional[str] = ...) -> None: ...

class GetRankResponse(_message.Message):
    __slots__ = ("rank", "index", "version")
    RANK_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    rank: int
    index: str
    version: int
    def __init__(self, rank: _Optional[int] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class GetVectorsRequest(_message.Message):
    __slots__ = ("words", "unit", "partial", "index")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    words: _containers.RepeatedScalarFieldContainer[str]
    unit: bool
    partial: bool
    index: str
    def __init__(self, words: _Optional[_Iterable[str]] = ..., unit: bool = ..., partial: bool = ..., index: _Optional[str] = ...) -> None: ...

class GetVectorsResponse(_message.Message):
    __slots__ = ("values", "dimension", "errors", "index", "version")
    class ErrorsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: Error
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...
    VALUES_FIELD_NUMBER: _ClassVar[int]
    DIMENSION_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    values: bytes
    dimension: int
    errors: _containers.MessageMap[int, Error]
    index: str
    version: int
    def __init__(self, values: _Optional[bytes] = ..., dimension: _Optional[int] = ..., errors: _Optional[_Mapping[int, Error]] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class CheckWordRequest(_message.Message):
    __slots__ = ("word", "index")
    WORD_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    word: str
    index: str
    def __init__(self, word: _Optional[str] = ..., index: _Optional[str] = ...) -> None: ...

class CheckWordResponse(_message.Message):
    __slots__ = ("known", "index", "version")
    KNOWN_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    known: bool
    index: str
    version: int
    def __init__(self, known: bool = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class ListWordsRequest(_message.Message):
    __slots__ = ("start", "page_size", "index")
    START_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    start: int
    page_size: int
    index: str
    def __init__(self, start: _Optional[int] = ..., page_size: _Optional[int] = ..., index: _Optional[str] = ...) -> None: ...

class ListWordsResponse(_message.Message):
    __slots__ = ("words", "next_start", "index", "version")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    NEXT_START_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    words: _containers.RepeatedScalarFieldContainer[str]
    next_start: int
    index: str
    version: int
    def __init__(self, words: _Optional[_Iterable[str]] = ..., next_start: _Optional[int] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class BatchGetSimilarityRequest(_message.Message):
    __slots__ = ("pairs", "index")
    PAIRS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    pairs: _containers.RepeatedCompositeFieldContainer[GetSimilarityRequest]
    index: str
    def __init__(self, pairs: _Optional[_Iterable[_Union[GetSimilarityRequest, _Mapping]]] = ..., index: _Optional[str] = ...) -> None: ...

class BatchGetSimilarityResponse(_message.Message):
    __slots__ = ("scores", "errors", "index", "version")
    class ErrorsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: Error
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...
    SCORES_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    scores: _containers.RepeatedScalarFieldContainer[float]
    errors: _containers.MessageMap[int, Error]
    index: str
    version: int
    def __init__(self, scores: _Optional[_Iterable[float]] = ..., errors: _Optional[_Mapping[int, Error]] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class Ranking(_message.Message):
    __slots__ = ("words", "scores", "error")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    words: _containers.RepeatedScalarFieldContainer[str]
    scores: _containers.RepeatedScalarFieldContainer[float]
    error: Error
    def __init__(self, words: _Optional[_Iterable[str]] = ..., scores: _Optional[_Iterable[float]] = ..., error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class BatchFindNeighboursRequest(_message.Message):
    __slots__ = ("words", "k", "options", "index")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    words: _containers.RepeatedScalarFieldContainer[str]
    k: int
    options: RankingOptions
    index: str
    def __init__(self, words: _Optional[_Iterable[str]] = ..., k: _Optional[int] = ..., options: _Optional[_Union[RankingOptions, _Mapping]] = ..., index: _Optional[str] = ...) -> None: ...

class BatchFindNeighboursResponse(_message.Message):
    __slots__ = ("rankings", "index", "version")
    RANKINGS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    rankings: _containers.RepeatedCompositeFieldContainer[Ranking]
    index: str
    version: int
    def __init__(self, rankings: _Optional[_Iterable[_Union[Ranking, _Mapping]]] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class Analogy(_message.Message):
    __slots__ = ("a", "b", "c")
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    C_FIELD_NUMBER: _ClassVar[int]
    a: str
    b: str
    c: str
    def __init__(self, a: _Optional[str] = ..., b: _Optional[str] = ..., c: _Optional[str] = ...) -> None: ...

class BatchSolveAnalogyRequest(_message.Message):
    __slots__ = ("analogies", "k", "method", "options", "index")
    ANALOGIES_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    analogies: _containers.RepeatedCompositeFieldContainer[Analogy]
    k: int
    method: AnalogyMethod
    options: RankingOptions
    index: str
    def __init__(self, analogies: _Optional[_Iterable[_Union[Analogy, _Mapping]]] = ..., k: _Optional[int] = ..., method: _Optional[_Union[AnalogyMethod, str]] = ..., options: _Optional[_Union[RankingOptions, _Mapping]] = ..., index: _Optional[str] = ...) -> None: ...

class BatchSolveAnalogyResponse(_message.Message):
    __slots__ = ("rankings", "index", "version")
    RANKINGS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    rankings: _containers.RepeatedCompositeFieldContainer[Ranking]
    index: str
    version: int
    def __init__(self, rankings: _Optional[_Iterable[_Union[Ranking, _Mapping]]] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class Lookup(_message.Message):
    __slots__ = ("word", "stored", "suggestions")
    WORD_FIELD_NUMBER: _ClassVar[int]
    STORED_FIELD_NUMBER: _ClassVar[int]
    SUGGESTIONS_FIELD_NUMBER: _ClassVar[int]
    word: str
    stored: str
    suggestions: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, word: _Optional[str] = ..., stored: _Optional[str] = ..., suggestions: _Optional[_Iterable[str]] = ...) -> None: ...

class Vector(_message.Message):
    __slots__ = ("values",)
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, values: _Optional[_Iterable[float]] = ...) -> None: ...

class LookUpWordsRequest(_message.Message):
    __slots__ = ("words", "among_set", "index")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    AMONG_SET_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    words: _containers.RepeatedScalarFieldContainer[str]
    among_set: str
    index: str
    def __init__(self, words: _Optional[_Iterable[str]] = ..., among_set: _Optional[str] = ..., index: _Optional[str] = ...) -> None: ...

class LookUpWordsResponse(_message.Message):
    __slots__ = ("lookups", "among_set", "index", "version")
    LOOKUPS_FIELD_NUMBER: _ClassVar[int]
    AMONG_SET_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    lookups: _containers.RepeatedCompositeFieldContainer[Lookup]
    among_set: str
    index: str
    version: int
    def __init__(self, lookups: _Optional[_Iterable[_Union[Lookup, _Mapping]]] = ..., among_set: _Optional[str] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class GetTokensRequest(_message.Message):
    __slots__ = ("text", "index")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    text: str
    index: str
    def __init__(self, text: _Optional[str] = ..., index: _Optional[str] = ...) -> None: ...

class GetTokensResponse(_message.Message):
    __slots__ = ("lookups", "index", "version")
    LOOKUPS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    lookups: _containers.RepeatedCompositeFieldContainer[Lookup]
    index: str
    version: int
    def __init__(self, lookups: _Optional[_Iterable[_Union[Lookup, _Mapping]]] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class EmbedTextsRequest(_message.Message):
    __slots__ = ("texts", "index")
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    index: str
    def __init__(self, texts: _Optional[_Iterable[str]] = ..., index: _Optional[str] = ...) -> None: ...

class EmbedTextsResponse(_message.Message):
    __slots__ = ("values", "dimension", "index", "version")
    VALUES_FIELD_NUMBER: _ClassVar[int]
    DIMENSION_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    values: bytes
    dimension: int
    index: str
    version: int
    def __init__(self, values: _Optional[bytes] = ..., dimension: _Optional[int] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class GetTextSimilarityRequest(_message.Message):
    __slots__ = ("a", "b", "index")
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    a: str
    b: str
    index: str
    def __init__(self, a: _Optional[str] = ..., b: _Optional[str] = ..., index: _Optional[str] = ...) -> None: ...

class GetTextSimilarityResponse(_message.Message):
    __slots__ = ("score", "index", "version")
    SCORE_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    score: float
    index: str
    version: int
    def __init__(self, score: _Optional[float] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class SearchTextRequest(_message.Message):
    __slots__ = ("text", "k", "options", "index")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    text: str
    k: int
    options: RankingOptions
    index: str
    def __init__(self, text: _Optional[str] = ..., k: _Optional[int] = ..., options: _Optional[_Union[RankingOptions, _Mapping]] = ..., index: _Optional[str] = ...) -> None: ...

class SearchTextResponse(_message.Message):
    __slots__ = ("words", "scores", "index", "version")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    words: _containers.RepeatedScalarFieldContainer[str]
    scores: _containers.RepeatedScalarFieldContainer[float]
    index: str
    version: int
    def __init__(self, words: _Optional[_Iterable[str]] = ..., scores: _Optional[_Iterable[float]] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class MatchTextRequest(_message.Message):
    __slots__ = ("text", "set_name", "k", "min_score", "index")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SET_NAME_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    MIN_SCORE_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    text: str
    set_name: str
    k: int
    min_score: float
    index: str
    def __init__(self, text: _Optional[str] = ..., set_name: _Optional[str] = ..., k: _Optional[int] = ..., min_score: _Optional[float] = ..., index: _Optional[str] = ...) -> None: ...

class MatchTextResponse(_message.Message):
    __slots__ = ("words", "scores", "index", "version")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    words: _containers.RepeatedScalarFieldContainer[str]
    scores: _containers.RepeatedScalarFieldContainer[float]
    index: str
    version: int
    def __init__(self, words: _Optional[_Iterable[str]] = ..., scores: _Optional[_Iterable[float]] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class BatchEmbedTextsRequest(_message.Message):
    __slots__ = ("texts", "index")
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    index: str
    def __init__(self, texts: _Optional[_Iterable[str]] = ..., index: _Optional[str] = ...) -> None: ...

class BatchEmbedTextsResponse(_message.Message):
    __slots__ = ("values", "dimension", "errors", "index", "version")
    class ErrorsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: Error
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...
    VALUES_FIELD_NUMBER: _ClassVar[int]
    DIMENSION_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    values: bytes
    dimension: int
    errors: _containers.MessageMap[int, Error]
    index: str
    version: int
    def __init__(self, values: _Optional[bytes] = ..., dimension: _Optional[int] = ..., errors: _Optional[_Mapping[int, Error]] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class BatchMatchTextRequest(_message.Message):
    __slots__ = ("texts", "set_name", "k", "min_score", "index")
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    SET_NAME_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    MIN_SCORE_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    set_name: str
    k: int
    min_score: float
    index: str
    def __init__(self, texts: _Optional[_Iterable[str]] = ..., set_name: _Optional[str] = ..., k: _Optional[int] = ..., min_score: _Optional[float] = ..., index: _Optional[str] = ...) -> None: ...

class BatchMatchTextResponse(_message.Message):
    __slots__ = ("rankings", "index", "version")
    RANKINGS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    rankings: _containers.RepeatedCompositeFieldContainer[Ranking]
    index: str
    version: int
    def __init__(self, rankings: _Optional[_Iterable[_Union[Ranking, _Mapping]]] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class BatchSearchVectorRequest(_message.Message):
    __slots__ = ("vectors", "k", "options", "index")
    VECTORS_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    vectors: _containers.RepeatedCompositeFieldContainer[Vector]
    k: int
    options: RankingOptions
    index: str
    def __init__(self, vectors: _Optional[_Iterable[_Union[Vector, _Mapping]]] = ..., k: _Optional[int] = ..., options: _Optional[_Union[RankingOptions, _Mapping]] = ..., index: _Optional[str] = ...) -> None: ...

class BatchSearchVectorResponse(_message.Message):
    __slots__ = ("rankings", "index", "version")
    RANKINGS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    rankings: _containers.RepeatedCompositeFieldContainer[Ranking]
    index: str
    version: int
    def __init__(self, rankings: _Optional[_Iterable[_Union[Ranking, _Mapping]]] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class ExploreRequest(_message.Message):
    __slots__ = ("text", "k", "options", "index")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    text: str
    k: int
    options: RankingOptions
    index: str
    def __init__(self, text: _Optional[str] = ..., k: _Optional[int] = ..., options: _Optional[_Union[RankingOptions, _Mapping]] = ..., index: _Optional[str] = ...) -> None: ...

class ExploreResponse(_message.Message):
    __slots__ = ("words", "scores", "reading", "lookups", "weights", "points", "arrows", "composed", "index", "version")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    READING_FIELD_NUMBER: _ClassVar[int]
    LOOKUPS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    ARROWS_FIELD_NUMBER: _ClassVar[int]
    COMPOSED_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    words: _containers.RepeatedScalarFieldContainer[str]
    scores: _containers.RepeatedScalarFieldContainer[float]
    reading: str
    lookups: _containers.RepeatedCompositeFieldContainer[Lookup]
    weights: _containers.RepeatedScalarFieldContainer[float]
    points: _containers.RepeatedCompositeFieldContainer[Point]
    arrows: _containers.RepeatedCompositeFieldContainer[Arrow]
    composed: _containers.RepeatedScalarFieldContainer[str]
    index: str
    version: int
    def __init__(self, words: _Optional[_Iterable[str]] = ..., scores: _Optional[_Iterable[float]] = ..., reading: _Optional[str] = ..., lookups: _Optional[_Iterable[_Union[Lookup, _Mapping]]] = ..., weights: _Optional[_Iterable[float]] = ..., points: _Optional[_Iterable[_Union[Point, _Mapping]]] = ..., arrows: _Optional[_Iterable[_Union[Arrow, _Mapping]]] = ..., composed: _Optional[_Iterable[str]] = ..., index: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class Point(_message.Message):
    __slots__ = ("word", "x", "y")
    WORD_FIELD_NUMBER: _ClassVar[int]
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    word: str
    x: float
    y: float
    def __init__(self, word: _Optional[str] = ..., x: _Optional[float] = ..., y: _Optional[float] = ...) -> None: ...

class Arrow(_message.Message):
    __slots__ = ("tail", "head")
    TAIL_FIELD_NUMBER: _ClassVar[int]
    HEAD_FIELD_NUMBER: _ClassVar[int]
    tail: str
    head: str
    def __init__(self, tail: _Optional[str] = ..., head: _Optional[str] = ...) -> None: ...

class Call(_message.Message):
    __slots__ = ("id", "method", "request", "timeout")
    ID_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    id: int
    method: str
    request: bytes
    timeout: float
    def __init__(self, id: _Optional[int] = ..., method: _Optional[str] = ..., request: _Optional[bytes] = ..., timeout: _Optional[float] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("id", "response", "error", "fingerprint", "index", "version", "revision")
    ID_FIELD_NUMBER: _ClassVar[int]
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    id: int
    response: bytes
    error: Error
    fingerprint: str
    index: str
    version: int
    revision: str
    def __init__(self, id: _Optional[int] = ..., response: _Optional[bytes] = ..., error: _Optional[_Union[Error, _Mapping]] = ..., fingerprint: _Optional[str] = ..., index: _Optional[str] = ..., version: _Optional[int] = ..., revision: _Optional[str] = ...) -> None: ...

class StreamCallsRequest(_message.Message):
    __slots__ = ("calls",)
    CALLS_FIELD_NUMBER: _ClassVar[int]
    calls: _containers.RepeatedCompositeFieldContainer[Call]
    def __init__(self, calls: _Optional[_Iterable[_Union[Call, _Mapping]]] = ...) -> None: ...

class StreamCallsResponse(_message.Message):
    __slots__ = ("replies", "worker", "closing", "acknowledged")
    REPLIES_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    CLOSING_FIELD_NUMBER: _ClassVar[int]
    ACKNOWLEDGED_FIELD_NUMBER: _ClassVar[int]
    replies: _containers.RepeatedCompositeFieldContainer[Reply]
    worker: Worker
    closing: bool
    acknowledged: bool
    def __init__(self, replies: _Optional[_Iterable[_Union[Reply, _Mapping]]] = ..., worker: _Optional[_Union[Worker, _Mapping]] = ..., closing: bool = ..., acknowledged: bool = ...) -> None: ...

class Worker(_message.Message):
    __slots__ = ("name", "server", "count")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SERVER_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    name: str
    server: str
    count: int
    def __init__(self, name: _Optional[str] = ..., server: _Optional[str] = ..., count: _Optional[int] = ...) -> None: ...
