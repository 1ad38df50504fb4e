from typing import Annotated

from fastapi import Depends

from app.core.db.tables.datasets import Correction, Dataset, DatasetVersion
from app.core.kit.lookup import Db, Id, from_path
from app.data.datasets.rows import find_version

PathDataset = Annotated[Dataset, from_path(Dataset, "dataset_id")]
PathCorrection = Annotated[Correction, from_path(Correction, "correction_id")]


def _version(session: Db, dataset: PathDataset, version: Id | None = None) -> DatasetVersion:
    return find_version(session, dataset, version)


# The version named in the query, or the latest.
ChosenVersion = Annotated[DatasetVersion, Depends(_version)]
