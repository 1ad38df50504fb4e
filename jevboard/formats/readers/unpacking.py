"""The files inside gzip or zip."""

import errno
import gzip
import io
import os
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from tempfile import TemporaryFile
from typing import IO, BinaryIO

from jevboard.errors import InputError
from jevboard.formats import limits
from jevboard.formats.problems import listed, refusal

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"

_DIRECTORY_BYTES = 2**22
_WORKBOOK_PARTS = {"[content_types].xml", "xl/workbook.xml", "content.xml"}
_LITTER = {"thumbs.db", "desktop.ini"}


def too_large_unpacked() -> InputError:
    return refusal(
        f"The file unpacks to more than {limits.MAX_UNPACKED_BYTES // 2**30} GiB. Split it, or send it as plain CSV "
        "or JSONL."
    )


def zip_members(file: BinaryIO) -> list[zipfile.ZipInfo]:
    with _intact(), zipfile.ZipFile(_ShortReads(file)) as archive:
        members = archive.infolist()
    if sum(member.file_size for member in members) > limits.MAX_UNPACKED_BYTES:
        raise too_large_unpacked()
    return members


def is_workbook(members: list[zipfile.ZipInfo]) -> bool:
    return any(member.filename.lower() in _WORKBOOK_PARTS for member in members)


def gunzipped(file: BinaryIO) -> BinaryIO:
    file.seek(0)
    with _intact(), gzip.GzipFile(fileobj=file, mode="rb") as packed:
        return _copied(packed)


def files_among(members: list[zipfile.ZipInfo]) -> list[zipfile.ZipInfo]:
    """Leave out folders, and what macOS and Windows add to them."""
    return [member for member in members if not member.filename.endswith("/") and not _is_litter(member.filename)]


def not_one_file(files: list[zipfile.ZipInfo]) -> InputError:
    names = listed(member.filename for member in files) or "no file"
    return refusal(f"The zip must hold one file, but holds {names}. Unpack it, and send one file at a time.")


def unzipped(file: BinaryIO, members: list[zipfile.ZipInfo]) -> tuple[BinaryIO, str]:
    """Return the archive's one file, and its name."""
    if len(files := files_among(members)) != 1:
        raise not_one_file(files)
    [member] = files
    # The other methods are unpacked in one piece, however large that is.
    if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise refusal("The zip has a password, or is packed by a method other than Deflate. Unpack it first.")
    with _intact(), zipfile.ZipFile(file) as archive, archive.open(member) as packed:
        return _copied(packed), member.filename


def _is_litter(name: str) -> bool:
    path = PurePosixPath(name.replace("\\", "/"))
    return "__MACOSX" in path.parts or path.name.startswith(".") or path.name.lower() in _LITTER


def _copied(packed: IO[bytes] | gzip.GzipFile) -> BinaryIO:
    """Unpack into a file with no name, which is closed once nothing reads it."""
    with TemporaryFile() as copy:
        while block := packed.read(2**20):
            if copy.tell() + len(block) > limits.MAX_UNPACKED_BYTES:
                raise too_large_unpacked()
            copy.write(block)
        copy.flush()
        descriptor = os.dup(copy.fileno())
    file = open(descriptor, "rb", closefd=False)  # noqa: SIM115
    weakref.finalize(file, os.close, descriptor)
    return file


@contextmanager
def _intact() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError, ValueError) as error:
        # A damaged zip can send the reader to a place before the file's start. A full disk is not the file's fault.
        if isinstance(error, InputError) or getattr(error, "errno", None) not in (None, errno.EINVAL):
            raise
        raise refusal("The file is compressed, but is damaged or cut off. Save it again.") from None


class _ShortReads:
    """A file that refuses a long read, by which zipfile would make an object of each entry of a huge directory."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.tell = file, file.tell

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def read(self, size: int = -1) -> bytes:
        if size > _DIRECTORY_BYTES:
            raise refusal("The zip holds a great many files. Unpack it, and send one file at a time.")
        return self._file.read(size)
