import signal
import sys

import polars as pl

from tests.support.photographs import archive, write
from tests.support.processes import ODSCREEN, kill_tree, needs, network_namespace, s3_server, started, succeed
from tests.support.rows import fresh_rows

UPLOAD = """
import pathlib, s3fs
files = {f"clinic/photos/{file.name}": file.read_bytes() for file in pathlib.Path("photos").iterdir()}
s3fs.S3FileSystem().pipe(files | {f"clinic/photos/.notes/{number}.txt": b"" for number in range(1100)}, batch_size=16)
"""
WAIT_FOR_A_BATCH = """
import s3fs, time
while not s3fs.S3FileSystem(use_listings_cache=False).glob("clinic/store/batches/*/ingest.json"):
    time.sleep(0.05)
"""
FIND_SECRET = """
import s3fs
storage = s3fs.S3FileSystem()
print([name for name in storage.find("clinic/store") if b"test-secret" in storage.cat_file(name)])
"""


@needs("weed", "unshare", root=True)
def test_s3_to_s3_killed_and_resumed_gives_the_local_rows(photos, tmp_path):
    archive(photos, range(60))
    write(photos / "é [1]*+%20.jpg", b"broken")
    with network_namespace() as (_, inside), s3_server(tmp_path / "s3", inside) as env:

        def python(script):
            return succeed(*inside, sys.executable, "-c", script, env=env, cwd=tmp_path, timeout=200)

        python(UPLOAD)  # The first page of the listing holds no photograph.
        screen = *inside, ODSCREEN, "screen", "s3://clinic/photos", "--store", "s3://clinic/store"
        with started(*screen, env=env) as first:
            python(WAIT_FOR_A_BATCH)
            kill_tree(first)
            assert first.wait() == -signal.SIGKILL
        assert "1,100 .txt files" in succeed(*screen, "--output", tmp_path / "results.csv", env=env)
        assert pl.read_csv(tmp_path / "results.csv").to_dicts() == fresh_rows(photos)
        succeed(*inside, ODSCREEN, "prune", "--store", "s3://clinic/store", env=env)
        succeed(*inside, ODSCREEN, "report", "--store", "s3://clinic/store", "--output", tmp_path / "report", env=env)
        assert len(list(tmp_path.glob("report/pictures/*"))) == 60
        assert python(FIND_SECRET) == "[]\n"
