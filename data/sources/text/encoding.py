"""A text file's bytes, whatever their compression and encoding, as blocks of whole lines in UTF-8."""

import codecs
import lzma
import zipfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, pairwise
from typing import IO, Any, TypeVar

import numpy as np
import pyarrow as pa
from charset_normalizer import from_bytes

from ....clustering.jit.threads import thread_count
from ....errors import InputError
from ..files import SourceFile
from ..request import Request, reading

Item = TypeVar("Item")
Result = TypeVar("Result")

_NOTHING: Any = None  # what follows the last item
_MAX_BLOCK_BYTES = 2**23  # Polars parses blocks of this size about as fast as a whole file
_MIN_BLOCK_BYTES = 2**16
CACHE_BYTES = 2**17  # NumPy's temporaries of this size stay in the cache
_GROWTH = 8  # a block's cells may take this many times its bytes while they are being typed
# Offered every code page, charset-normalizer takes short Western files for Central European or Chinese ones.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def blocks(request: Request, file: SourceFile, notes: list[str]) -> Iterator[bytes]:
    """The file in blocks of whole lines, in UTF-8. Each is decoded alone, as the first accent may come at the end."""
    size = min(_MAX_BLOCK_BYTES, max(_MIN_BLOCK_BYTES, request.scratch.part_bytes // _GROWTH))
    seen: set[str] = set()
    faults = (lzma.LZMAError, zipfile.BadZipFile, EOFError, UnicodeError)
    with reading(file.name, "text", *faults), _open(file) as start, _open(file) as stream:
        if _encoding(start.read(len(codecs.BOM_UTF16))) == "utf_16":  # whose lines cannot be told from its bytes
            stream = pa.transcoding_input_stream(pa.input_stream(stream, compression=None), "utf_16", "utf_8")
        for block in _read_ahead(_whole_lines(stream, size)):
            if not block.isascii():
                seen.add(encoding := _encoding(block))
                if not encoding or len(seen) > 1:
                    raise InputError(
                        f"{file.name} is not text in UTF-8, UTF-16 or Windows-1252 throughout. Save it as UTF-8."
                    )
                block = pa.transcoding_input_stream(pa.BufferReader(block), encoding, "utf_8").read()
            yield block.removeprefix(codecs.BOM_UTF8)
    if "cp1252" in seen:
        notes.append(f"Read {file.name} as Windows-1252. If its letters look wrong, save it as UTF-8.")
    file.require_unchanged()


def overlapped(parse: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[tuple[Item, Result]]:
    """Each item with `parse` of it. The next is parsed meanwhile, so that no core waits for a block's last rows."""
    with ThreadPoolExecutor(min(2, thread_count())) as parsers:
        started = ((item, parsers.submit(parse, item)) for item in items)
        for (item, parsed), _ in pairwise(chain(started, [_NOTHING])):
            yield item, parsed.result()


def occurrences(block: bytes, character: str) -> int:
    """Many times faster than bytes.count."""
    content, starts = np.frombuffer(block, np.uint8), range(0, len(block), CACHE_BYTES)
    return sum(int(np.count_nonzero(content[at : at + CACHE_BYTES] == ord(character))) for at in starts)


@contextmanager
def _open(file: SourceFile) -> Iterator[IO[bytes]]:
    with file.open() as raw:
        if file.compression == "zip":
            archive = zipfile.ZipFile(raw)
            members = [name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1] != "/"]
            if len(members) != 1:
                raise InputError(f"{file.name} holds {len(members)} files. Unzip it, and name the file or folder.")
            yield archive.open(members[0])
        elif file.compression == "xz":
            yield lzma.open(raw)  # noqa: SIM115
        else:
            yield pa.CompressedInputStream(raw, file.compression) if file.compression else raw


def _read_ahead(stream: Iterator[bytes]) -> Iterator[bytes]:
    """Fetch and decompress each block while the one before it is parsed."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(lambda: next(stream, None))
        while (block := coming.result()) is not None:
            coming = reader.submit(lambda: next(stream, None))
            yield block


def _whole_lines(stream: IO[bytes], size: int) -> Iterator[bytes]:
    rest = b""
    while block := stream.read(size):
        if end := block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1:
            yield b"".join((rest, memoryview(block)[:end]))
            rest = b""
        rest += block[end:]
    if rest:
        yield rest + b"\n"


def _encoding(content: bytes) -> str:
    """The name of the encoding, or "" if none fits. Tables are not prose, so how the text reads is not weighed."""
    match = from_bytes(content, steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    return "" if match is None else match.encoding
