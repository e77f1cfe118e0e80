"""Parameters that several flows share, described once for Prefect's dashboard."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

Location = str | Path
Workers = Annotated[int | None, Field(ge=1, description="Worker processes of the local cluster. Default: one a core.")]
Scheduler = Annotated[str | None, Field(description="Address of a Dask scheduler to use instead of a local cluster.")]
Sets = Annotated[
    list[Location], Field(min_length=1, description="Folders of labelled photographs, or stores with corrections.")
]
Scratch = Annotated[
    Location | None, Field(description="A folder that the workers share, for the sets' features while the run lasts.")
]
