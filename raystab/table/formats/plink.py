"""PLINK 1: genotypes in .bed, their map in .bim, and the people in .fam."""

from contextlib import ExitStack

import numpy as np
import pandas as pd
from pyarrow.fs import FileType

from raystab.base.errors import InputError
from raystab.config import Data
from raystab.table import limits
from raystab.table.formats.source import Source, library
from raystab.table.frames import unique_names
from raystab.table.genome import Genome
from raystab.table.notes import GENOME, noted, set_aside


def read(source: Source, data: Data) -> pd.DataFrame:
    bed_reader = library("bed_reader", "plink")
    with ExitStack() as exits:
        paths = {}
        for suffix in ("fam", "bim"):
            part = source.beside(f".{suffix}")
            if part.system.get_file_info(part.name).type != FileType.File:
                raise InputError(f"Its .{suffix} file must lie beside it, under the same name.")
            paths[f"{suffix}_location"] = exits.enter_context(part.local())
        path = exits.enter_context(source.local())
        bed = exits.enter_context(bed_reader.open_bed(path, count_A1=True, **paths))
        limits.check_room(bed.iid_count, bed.sid_count, itemsize=4)
        places = zip(bed.sid, bed.chromosome, bed.bp_position, bed.allele_1, strict=True)
        names, notes = unique_names(
            f"{chromosome}:{position}:{allele}" if name == "." else name
            for name, chromosome, position, allele in places
        )
        where = zip(bed.chromosome.tolist(), bed.bp_position.tolist(), strict=True)
        genome = Genome(
            {n: p for n, p in zip(names, where, strict=True) if p[0] != "0" and p[1] > 0}
        )
        people = pd.DataFrame(
            {
                "FID": bed.fid,
                "IID": bed.iid,
                "sex": np.where(np.isin(bed.sex, (1, 2)), bed.sex, np.nan),
                "phenotype": _phenotype(bed.pheno),
            }
        )
        genotypes = pd.DataFrame(bed.read(dtype="float32"), columns=names, copy=False)
    frame = pd.concat([people, genotypes], axis=1).set_axis(range(1, len(people) + 1))
    frame.attrs[GENOME] = genome
    set_aside(
        set_aside(frame, ["FID", "IID"], "an identifier"), ["sex", "phenotype"], "in the .fam"
    )
    return noted(frame, ["A genotype counts the copies of the first allele in the .bim.", *notes])


def _phenotype(cells: np.ndarray) -> pd.Series:
    """-9 is a gap, and so is 0 beside controls and cases coded 1 and 2."""
    values = pd.to_numeric(pd.Series(cells), errors="coerce").replace(-9, np.nan)
    status = values.dropna().isin((0, 1, 2)).all() and (values == 2).any()
    return values.replace(0, np.nan) if status else values
