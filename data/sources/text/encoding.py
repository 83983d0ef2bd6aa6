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
# In order of preference. Offered more code pages, charset-normalizer misreads short UTF-8 and Western files.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def blocks(request: Request, file: SourceFile, notes: list[str]) -> Iterator[bytes]:
    size = min(_MAX_BLOCK_BYTES, max(_MIN_BLOCK_BYTES, request.scratch.part_bytes // _GROWTH))
    rest = b""
    with reading(file.name, "text", lzma.LZMAError, zipfile.BadZipFile, EOFError), _open(file) as stream:
        for block in _read_ahead(_decoded(file.name, stream, size, notes)):
            if end := block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1:
                yield block if end == len(block) and not rest else b"".join((rest, memoryview(block)[:end]))
                rest = b""
            rest += block[end:]
    if rest:
        yield rest + b"\n"
    file.require_unchanged()


def overlapped(parse: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[tuple[Item, Result]]:
    """Each item with `parse` of it. The next is parsed meanwhile, so that no core waits for a block's last rows."""
    with ThreadPoolExecutor(2) as parsers:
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


def _rest_of_line(stream: IO[bytes], ahead: int) -> int:
    """How far past `ahead` the line ends, if that is cheap to see. A block of whole lines need not be copied."""
    if not isinstance(stream, pa.NativeFile) or not stream.seekable():
        return 0
    here = stream.tell()
    stream.seek(min(here + ahead, stream.size()))
    rest = stream.read(_MIN_BLOCK_BYTES // 8).find(b"\n") + 1
    stream.seek(here)
    return rest


def _decoded(name: str, stream: IO[bytes], size: int, notes: list[str]) -> Iterator[bytes]:
    """ASCII says nothing about the encoding, so the first block that is not ASCII decides it."""
    while (block := stream.read(size + _rest_of_line(stream, size))) and block.isascii():
        yield block
    if not block:
        return
    from charset_normalizer import from_bytes

    sample = bytearray(block)
    while (len(sample) % 2 or not sample[-2:].isascii()) and (more := stream.read(1)):  # end on a whole character
        sample += more
    match = from_bytes(sample, steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    unreadable = InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252 throughout. Save it as UTF-8.")
    if match is None:
        raise unreadable
    if match.encoding == "cp1252":
        notes.append(f"Read {name} as Windows-1252. If its letters look wrong, save it as UTF-8.")
    decoder = codecs.getincrementaldecoder(match.encoding)()
    try:
        yield decoder.decode(bytes(sample)).removeprefix("\ufeff").encode()
        while block := stream.read(size):
            yield decoder.decode(block).encode()
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        raise unreadable from None
