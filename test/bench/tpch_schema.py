"""TPC-H's tables, with the types of its specification, for each system."""

import re
from typing import NamedTuple


class Table(NamedTuple):
    columns: str
    primary_index: str
    key: str
    heap_indexes: tuple[str, ...] = ()
    partitioned_on: str | None = None


TABLES = {
    "lineitem": Table(
        """l_orderkey bigint, l_partkey integer, l_suppkey integer, l_linenumber integer,
        l_quantity decimal(15,2), l_extendedprice decimal(15,2), l_discount decimal(15,2),
        l_tax decimal(15,2), l_returnflag char(1), l_linestatus char(1), l_shipdate date,
        l_commitdate date, l_receiptdate date, l_shipinstruct char(25), l_shipmode char(10),
        l_comment varchar(44)""",
        "l_orderkey",
        "l_orderkey, l_linenumber",
        ("l_partkey, l_suppkey", "l_suppkey", "l_shipdate"),
        "l_shipdate",
    ),
    "orders": Table(
        """o_orderkey bigint, o_custkey integer, o_orderstatus char(1), o_totalprice decimal(15,2),
        o_orderdate date, o_orderpriority char(15), o_clerk char(15), o_shippriority integer,
        o_comment varchar(79)""",
        "o_orderkey",
        "o_orderkey",
        ("o_custkey", "o_orderdate"),
        "o_orderdate",
    ),
    "customer": Table(
        """c_custkey integer, c_name varchar(25), c_address varchar(40), c_nationkey integer,
        c_phone char(15), c_acctbal decimal(15,2), c_mktsegment char(10), c_comment varchar(117)""",
        "c_custkey",
        "c_custkey",
        ("c_nationkey",),
    ),
    "part": Table(
        """p_partkey integer, p_name varchar(55), p_mfgr char(25), p_brand char(10),
        p_type varchar(25), p_size integer, p_container char(10), p_retailprice decimal(15,2),
        p_comment varchar(23)""",
        "p_partkey",
        "p_partkey",
    ),
    "partsupp": Table(
        """ps_partkey integer, ps_suppkey integer, ps_availqty integer,
        ps_supplycost decimal(15,2), ps_comment varchar(199)""",
        "ps_partkey",
        "ps_partkey, ps_suppkey",
        ("ps_suppkey",),
    ),
    "supplier": Table(
        """s_suppkey integer, s_name char(25), s_address varchar(40), s_nationkey integer,
        s_phone char(15), s_acctbal decimal(15,2), s_comment varchar(101)""",
        "s_suppkey",
        "s_suppkey",
        ("s_nationkey",),
    ),
    "nation": Table(
        "n_nationkey integer, n_name char(25), n_regionkey integer, n_comment varchar(152)",
        "n_nationkey",
        "n_nationkey",
    ),
    "region": Table(
        "r_regionkey integer, r_name char(25), r_comment varchar(152)", "r_regionkey", "r_regionkey"
    ),
}


def columns(name: str) -> list[tuple[str, str]]:
    return re.findall(r"(\w+) (\S+?)(?:,\s|$)", TABLES[name].columns)


def plain(name: str) -> str:
    definitions = ", ".join(f"{column} {kind} NOT NULL" for column, kind in columns(name))
    return f"CREATE TABLE {name} ({definitions})"


def monthly(column: str) -> str:
    span = "DATE '1992-01-01' AND DATE '1998-12-31'"
    return f"RANGE_N({column} BETWEEN {span} EACH INTERVAL '1' MONTH)"


def tdext(name: str) -> str:
    table = TABLES[name]
    options = f"primary_index = '{table.primary_index}'"
    if table.partitioned_on:
        options += f", partition_by = $${monthly(table.partitioned_on)}$$"
    return f"{plain(name)} USING tdext WITH ({options})"


def teradata(name: str) -> str:
    """With Teradata's defaults: a SET table whose strings are NOT CASESPECIFIC."""
    table = TABLES[name]
    partitioning = f" PARTITION BY {monthly(table.partitioned_on)}" if table.partitioned_on else ""
    return f"{plain(name)} PRIMARY INDEX ({table.primary_index}){partitioning}"
