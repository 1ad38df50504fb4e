from typing import Annotated

from fastapi import Depends

from app.datasets.rows import find_version
from app.db.tables.datasets import Correction, Dataset, DatasetVersion
from app.kit.lookup import Db, Id, from_path

PathDataset = Annotated[Dataset, from_path(Dataset, "dataset_id")]
PathCorrection = Annotated[Correction, from_path(Correction, "correction_id")]


def _version(session: Db, dataset: PathDataset, version: Id | None = None) -> DatasetVersion:
    return find_version(session, dataset, version)


# The version named in the query, or the latest.
ChosenVersion = Annotated[DatasetVersion, Depends(_version)]
