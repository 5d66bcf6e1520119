"""Generates or fetches the input files, once, into the cache."""

import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import duckdb

from harness import output_of

CACHE = Path(os.environ["TDEXT_CACHE"])
DATA = CACHE / "data"


def tpch(scale: int) -> Path:
    """A directory with TABLE.csv and q1.sql to q22.sql."""
    directory = DATA / f"tpch{scale}"
    if not (directory / "q22.sql").exists():
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        generator = Path(__file__).with_name("generate_tpch.py")
        output_of(CACHE / "dbgen/bin/python", generator, str(scale), directory)
    return directory


def flights() -> Path:
    """3M US flights of 2001 (Bureau of Transportation Statistics), from vega-datasets."""
    path = DATA / "flights.csv"
    if path.exists():
        return path
    if shutil.which("npm") is None:
        raise SystemExit("the flights come from the npm package vega-datasets: install npm first")
    DATA.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=DATA) as scratch:
        name = output_of("npm", "pack", "-s", "--pack-destination", scratch, "vega-datasets@3")
        member = "package/data/flights-3m.parquet"
        with tarfile.open(Path(scratch, name.strip())) as archive:
            archive.extract(member, scratch, filter="data")
        rows = duckdb.read_parquet(f"{scratch}/{member}").project(
            "date::date, date::time, delay, distance, origin, destination"
        )
        rows.write_csv(f"{scratch}/flights.csv", sep="|", header=False)
        Path(scratch, "flights.csv").rename(path)
    return path
