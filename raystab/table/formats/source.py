"""A file or a bucket object, unpacked."""

import importlib
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import IO, Any

from fsspec.compression import compr
from fsspec.implementations.arrow import ArrowFSWrapper
from fsspec.utils import infer_compression
from pyarrow import fs

from raystab.base.errors import InputError
from raystab.table import limits
from raystab.table.notes import some

UNSUPPORTED = (
    "This is not a table in a supported format: delimited text, Excel, Parquet, Feather, .h5ad, "
    "PLINK .bed, SPSS, Stata or SAS."
)


@dataclass(frozen=True)
class Source:
    system: Any
    name: str

    @classmethod
    def at(cls, path: str) -> "Source":
        return cls(
            *fs.FileSystem.from_uri(path if "://" in path else Path(path).expanduser().absolute())
        )

    @property
    def packing(self) -> str | None:
        return "gzip" if self.name.lower().endswith(".bgz") else infer_compression(self.name)

    def beside(self, suffix: str) -> "Source":
        return replace(self, name=str(PurePosixPath(self.name).with_suffix(suffix)))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        about = self.system.get_file_info(self.name)
        if about.type == fs.FileType.Directory:
            raise InputError("This is a folder. Name the table in it.")
        limits.check_bytes(about.size or 0)
        with ExitStack() as exits:
            file = exits.enter_context(ArrowFSWrapper(self.system).open(self.name))
            if self.packing == "zip":
                archive = exits.enter_context(zipfile.ZipFile(file))
                file = archive.open(_only_member(archive))
            elif self.packing:
                file = compr[self.packing](file, mode="rb")
            yield exits.enter_context(file)

    def chunks(self) -> Iterator[bytes]:
        size = 0
        with self.open() as file:
            # The first holds the header of a wide table. Small ones are faster.
            while chunk := file.read(2**18 if size else 2**22):
                limits.check_bytes(size := size + len(chunk))
                yield chunk

    @contextmanager
    def local(self) -> Iterator[Path]:
        """For a library that wants a path."""
        if isinstance(self.system, fs.LocalFileSystem) and not self.packing:
            yield Path(self.name)
            return
        with TemporaryDirectory(prefix="raystab-") as folder:
            path = Path(folder, "table")
            with path.open("wb") as file:
                file.writelines(self.chunks())
            yield path


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    ]
    if len(members) != 1:
        names = some([member.filename for member in members]) or "none"
        raise InputError(f"The archive must hold one file, and has: {names}. Unpack it first.")
    limits.check_bytes(members[0].file_size)
    return members[0]


def library(name: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(f"This format needs an extra: pip install 'raystab[{extra}]'") from None
