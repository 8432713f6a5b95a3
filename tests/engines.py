"""DuckDB, Dask and Spark on this machine: loopback only, with no dashboard or UI."""

import os
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from unittest import mock

LOOPBACK = "127.0.0.1"
TIME_ZONE = "Europe/Berlin"


@contextmanager
def duckdb_connection():
    import duckdb

    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.execute(f"SET TimeZone = '{TIME_ZONE}'; SET enable_progress_bar = false")
        yield connection


@contextmanager
def dask_client():
    from distributed import Client, LocalCluster

    with (
        TemporaryDirectory() as scratch,
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host=LOOPBACK,
            dashboard_address=None,
            # The scheduler serves its health routes even without a dashboard.
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
            local_directory=scratch,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@contextmanager
def spark_session():
    from pyspark.sql import SparkSession

    with TemporaryDirectory() as scratch, mock.patch.dict(os.environ, SPARK_LOCAL_IP=LOOPBACK):
        settings = {
            "spark.master": "local[2]",
            "spark.driver.host": LOOPBACK,
            "spark.driver.bindAddress": LOOPBACK,
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.session.timeZone": TIME_ZONE,
            "spark.sql.warehouse.dir": scratch,
        }
        with SparkSession.builder.config(map=settings).getOrCreate() as session:
            yield session
