"""Detection of a vector file's format from its first bytes, regardless of the file's name."""

import codecs
import re
import shlex
from io import BufferedReader

from firth_store.formats import fasttext, tensors, text, word2vec
from firth_store.formats.common import FormatError, format_excerpt
from firth_store.formats.decoding import transcode_to_utf8
from firth_store.formats.vector_file import VectorFile, WordSource

_WORD2VEC_HEADER = re.compile(rb"\d{1,12} +\d{1,12} *\r?\n")
_ENDS_IN_NUMBER = re.compile(rb"[\s,;|][-+.,\de]+[\s,;|]*$", re.IGNORECASE)
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_PICKLE = re.compile(rb"\x80[\x02-\x05]|ccopy_reg\n")
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_FLORET_TABLE = re.compile(rb"(?:\d+ ){6}[^\s\d]+ [^\s\d]+ *\r?\n")  # bucket dim minn maxn hashCount seed BOW EOW
_FLORET_REMEDY = "Import the .vec file of the same model, which floret's `save_vectors` writes."
_GENSIM_CONVERSION = (
    "import sys, gensim; m = gensim.utils.SaveLoad.load(sys.argv[1]); "
    "getattr(m, 'wv', m).save_word2vec_format('vectors.bin', binary=True)"
)
_GENSIM_FASTTEXT_CONVERSION = (
    "import sys, gensim.models.fasttext as f; f.save_facebook_model(f.FastText.load(sys.argv[1]), 'vectors.bin')"
)
_UNSUPPORTED_SIGNATURES = {
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the real file with `git lfs pull`",
    rb"(?i)\s*<(!doctype html|html[\s>])": "a web page. Download the file that it links to",
    rb"\x1f\x8b": "compressed with gzip. Decompress it, or give it a name that ends in .gz",
    rb"BZh\d1AY&SY": "compressed with bzip2. Decompress it, or give it a name that ends in .bz2",
    rb"\xfd7zXZ": "compressed with xz. Decompress it, or give it a name that ends in .xz",
    rb"(?s)PK\x03\x04.{0,4000}(xl/|\[Content_Types|opendocument)|\xd0\xcf\x11\xe0": "a spreadsheet. Save it as CSV",
    rb'\s*(\{\s*"[^"\n]*"\s*:|\[\s*[\[{"].*,)': "JSON. Load it in Python, and call firth.publish",
    rb"PK\x03\x04": "a zip archive or a PyTorch checkpoint. Name an archive .zip; save a tensor as .npy or safetensors",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "a zstd, 7z or RAR archive. Extract it first",
}


def read_vector_file(
    stream: BufferedReader, path: str, word_source: WordSource, tensor: str | None, encoding: str
) -> VectorFile:
    """Detect the format of `stream`, and start reading it.

    Args:
        stream: The decompressed file, with a buffer of `SAMPLE_BYTES`.
        path: The file's path, for the conversion command that is suggested for a pickle.
        word_source: Supplies the words if the file contains only numbers.
        tensor: The matrix to read from a safetensors file that has several.
        encoding: The encoding of the file's text.

    Raises:
        FormatError: The format is unsupported or the header is invalid.
    """
    head = stream.peek()
    if fasttext.is_floret_model(head):
        raise FormatError(f"this is a floret model (.bin), whose layout differs from fastText's. {_FLORET_REMEDY}")
    if head.startswith(fasttext.MAGIC) or fasttext.is_legacy_model(head):
        return fasttext.read_model(stream)
    if head.startswith(tensors.NPY_MAGIC):
        return tensors.read_npy(stream, word_source)
    if tensors.is_safetensors(head):
        return tensors.read_safetensors(stream, word_source, tensor)
    if _PICKLE.match(head):
        has_subwords = re.search(rb"gensim.models.fasttext.{1,4}FastText\W", head[:100], re.DOTALL)
        raise FormatError(
            "this is a pickle, such as gensim's own format, and loading one can run code. If you trust it, "
            "convert it where gensim is installed, and import vectors.bin:\n"
            f'python -c "{_GENSIM_FASTTEXT_CONVERSION if has_subwords else _GENSIM_CONVERSION}" {shlex.quote(path)}'
        )
    if head.startswith(_BYTE_ORDER_MARKS) or not is_ascii_superset(encoding):
        return _read_text(stream, word_source, encoding)
    _reject_unsupported_formats(head)
    header = _WORD2VEC_HEADER.match(head)
    if _is_text(head[header.end() if header else 0 :]):
        return _read_text(stream, word_source, encoding)
    if header:
        return word2vec.read_binary(stream, encoding)
    raise FormatError(
        f"this is not a vector file: it starts with {format_excerpt(head[:20])}. Firth reads word2vec, GloVe, "
        "fastText, .npy and safetensors files."
    )


def is_ascii_superset(encoding: str) -> bool:
    """Return whether `encoding` encodes ASCII text as ASCII bytes, as binary vector formats require."""
    return "a 1\n".encode(encoding).endswith(b"a 1\n")


def _read_text(stream: BufferedReader, word_source: WordSource, encoding: str) -> VectorFile:
    if codecs.lookup(encoding).name != "utf-8" or stream.peek().startswith(_BYTE_ORDER_MARKS):
        stream = transcode_to_utf8(stream, encoding, errors="surrogateescape")
        _reject_unsupported_formats(stream.peek())
    return text.read_text_vectors(stream, word_source)


def _reject_unsupported_formats(head: bytes) -> None:
    if _FLORET_TABLE.match(head):
        raise FormatError(f"this is a floret table (.floret), whose rows are hash buckets, not words. {_FLORET_REMEDY}")
    for signature, description in _UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, head):
            raise FormatError(f"this is not a vector file: it is {description}.")


def _is_text(sample: bytes) -> bool:
    """Return whether `sample` is text. Words may contain any bytes, so the ends of the lines are checked first."""
    lines = [line for line in sample.split(b"\n", 20)[:20] if line.strip()]
    if 2 * sum(bool(_ENDS_IN_NUMBER.search(line[-80:])) for line in lines) > len(lines):
        return True
    return not _CONTROL_CHARACTER.search(sample) and "\ufffd" not in sample[:1000].decode(errors="replace")[:-1]
