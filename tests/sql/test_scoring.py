import datetime
import uuid
from dataclasses import replace
from decimal import Decimal

import duckdb
import jinja2
import numpy as np
import polars as pl
import pytest
import sqlglot

from clusterflow.clustering.core.metrics import Metric
from clusterflow.clustering.rules.centre import NearestCentre
from clusterflow.clustering.rules.exemplar import NearestExemplar
from clusterflow.clustering.rules.gaussian import GaussianScore
from clusterflow.data.databases.database import Relation, transaction
from clusterflow.data.databases.replace import NewRows
from clusterflow.data.model.features import Feature
from clusterflow.data.model.model import Model, SegmentModel
from clusterflow.data.model.output_names import Names
from clusterflow.data.model.to_sql import model_sql
from clusterflow.data.model.transform import Transform
from clusterflow.data.table.segments import segment_text
from clusterflow.errors import InputError

N = 300
AWKWARD = ['a"b', "x'); DROP TABLE t;--", "<script> {0} $1"]
METRICS = [*map(Metric.named, ["euclidean", "manhattan", "chebyshev", "cosine"]), Metric.named("minkowski", 3.5)]


def messy_table():
    rng, start = np.random.default_rng(0), datetime.datetime(2024, 1, 1)
    moments = [start + datetime.timedelta(seconds=seconds) for seconds in rng.uniform(0, 2e5, N)]
    columns = {
        AWKWARD[0]: np.where(rng.random(N) < 0.1, np.nan, rng.normal(1e8, 1, N)),
        AWKWARD[1]: rng.choice(["it's", "back\\slash", "", "A", "a", "unseen"], N),
        AWKWARD[2]: rng.integers(-50, 1000, N),
        "source": rng.normal(0, 1e-12, N).astype(np.float32),
        "flag": rng.random(N) < 0.5,
        "price": [Decimal(int(cents)) / 100 for cents in rng.integers(0, 9999, N)],
        "day": [moment.date() for moment in moments],
        "local": moments[::-1],
        "zoned": pl.Series(moments).dt.replace_time_zone("Asia/Tokyo"),
        "wait": [moment - start for moment in moments],
        "vector": [
            [[], [np.nan, 1.0], [None, 1.0]][i % 20] if i % 20 < 3 else list(rng.normal(size=2)) for i in range(N)
        ],
    }
    gaps = np.where(np.arange(N) < 40, 0.55, 0.05)
    return pl.DataFrame(columns).select(pl.when(pl.Series(rng.random(N) > gaps)).then(name) for name in columns)


def fitted_transform(rows, logs=(), pca=None, missing="impute"):
    common = [rows[name].filter(rows[name] != "unseen") if name == AWKWARD[1] else rows[name] for name in rows.columns]
    features = tuple(Feature.learn(column, column.name in logs) for column in common)
    values = np.hstack([feature.bend(feature.encode(rows)) for feature in features])
    rng, width = np.random.default_rng(1), values.shape[1]
    components = np.linalg.qr(rng.normal(size=(width, pca)))[0] if pca else None
    scale = np.nanstd(values, 0) / rng.uniform(0.5, 2, width)
    return Transform(features, np.nanmedian(values, 0), np.nanmean(values, 0), scale, components, missing)


def unscaled(rows):
    features = tuple(Feature.learn(column, log=False) for column in rows)
    zeros = np.zeros(sum(feature.width for feature in features))
    return Transform(features, zeros, zeros, zeros + 1)


def segment(transform, rule, first_id=3):
    k = rule.n_clusters
    ids = np.arange(first_id, first_id + 2 * k, 2, dtype=np.int32)[::-1]
    return SegmentModel(transform, rule, {}, ids, np.ones(k, int), np.zeros((k, transform.n_dimensions)), np.ones(k))


def model_of(transform, rule):
    return Model("any", transform.features, {None: segment(transform, rule)}, Names())


def rules_for(X):
    rng, d = np.random.default_rng(2), X.shape[1]
    points, roots = X[50:90] + rng.normal(0, 0.01, (40, d)), rng.normal(size=(3, d, 4 * d))
    yield GaussianScore(np.array([0.6, 0.3, 0.1]), points[:3], roots @ roots.mT / (4 * d))
    yield GaussianScore(np.array([0.6, 0.3, 0.1]), points[:3], np.eye(d) * rng.uniform(0.5, 2, (3, 1, d)))
    yield NearestCentre(points[:4], stiffness=2.0)
    for metric in METRICS:
        if metric.name != "chebyshev":
            yield NearestCentre(metric.prepare(points[:4]), metric)
        rule = NearestExemplar(metric.prepare(points[:7]), np.arange(7, dtype=np.int32) % 4 - 1, metric=metric, scale=1)
        yield replace(rule, radius=float(np.nanquantile(rule.assign(X).distance, 0.8)) * 1.0001)


@pytest.fixture(params=["duckdb", "postgres"])
def database(request):
    address = request.getfixturevalue("postgres_url") if request.param == "postgres" else ":memory:"
    with transaction(address) as database:
        database.execute("SET TimeZone = 'America/New_York'")
        yield database


def load(database, rows, **types):
    table = Relation(database.default_schema, "my.table")
    staged = NewRows(database, table, "rows", iter([rows.with_row_index("id").to_arrow()]), types)
    staged.shape_table()
    staged.swap()


def labels_in(database, model):
    statement = model_sql(model, '"my.table"', database.dialect)
    return [label for (label,) in database.query(f"SELECT cluster FROM ({statement}) AS labelled ORDER BY id")]


def assert_parity(database, model, rows):
    expected = model.predict(rows)["cluster"].to_list()
    assert labels_in(database, model) == expected
    return set(expected)


def test_every_rule_and_metric_on_every_kind_of_column(database):
    rows = messy_table()
    load(database, rows)
    transform = fitted_transform(rows, logs=[AWKWARD[2], "wait", "vector"])
    for rule in rules_for(transform.apply(rows).X):
        assert len(assert_parity(database, model_of(transform, rule), rows)) >= 4, rule


@pytest.mark.parametrize("options", [{"pca": 3}, {"missing": "skip"}])
def test_components_and_skipped_rows_and_no_other_column(database, options):
    rows = messy_table()
    load(database, rows)
    transform = fitted_transform(rows, **options)
    model = model_of(transform, next(rules_for(transform.apply(rows).X)))
    assert assert_parity(database, model, rows) == {-2, 3, 5, 7}
    database.execute(
        f"""CREATE VIEW v AS {model_sql(replace(model, names=Names("grp")), '"my.table"', database.dialect)}"""
    )
    database.query("SELECT * FROM v")
    assert [column[0] for column in database.cursor.description] == ["id", *rows.columns, "grp"]


MOMENTS = [datetime.datetime(2024, 1, day) for day in (1, 2, 3)]
SEGMENTS = {
    "text": ["it's", "é", "x"],
    "whole": [1, -2, 3],
    "float": [1.0, 2.5, 3.0],
    "whole float": [1.0, 20.0, float("nan")],
    "decimal": [Decimal("10.00"), Decimal("2.50"), Decimal("3.00")],
    "even digits": [33, 10, 3],
    "bytes": [b"\x00a'\xff", b"b", b"c"],
    "flag": [True, False, None],
    "day": [moment.date() for moment in MOMENTS],
    "moment": MOMENTS,
    "zoned": [moment.replace(tzinfo=datetime.UTC) for moment in MOMENTS],
    "padded": ["a  ", "abc", "b  "],
}


def test_segments_have_their_own_features_rules_and_ids(database):
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(80, 2)), ["x", "y"])
    rows = rows.with_columns(pl.Series(name, [*values, None] * 20) for name, values in SEGMENTS.items())
    load(database, rows, padded="CHAR(3)")
    both, one = fitted_transform(rows["x", "y"]), fitted_transform(rows[["y"]])
    models = [
        segment(both, NearestCentre(np.eye(2)), 0),
        segment(one, NearestCentre(np.array([[-1.0], [0.0], [1.0]])), 10),
        segment(both, NearestCentre(np.ones((1, 2))), 20),
    ]
    for per in SEGMENTS:
        values = [*segment_text(rows[per])[:2], None]
        for count in (1, 3):
            model = Model("any", both.features, dict(zip(values[:count], models, strict=False)), Names(), per=per)
            assert assert_parity(database, model, rows) >= ({0, 2, 10, 12, 14, 20} if count == 3 else {-2, 0, 2}), per


def test_segments_may_be_named_by_uuids(database):
    tenants = [uuid.UUID(int=n * 7**40) for n in (1, 2)]
    rows = pl.DataFrame({"y": [0.0, 1.0], "tenant": list(map(str, tenants))})
    load(database, rows, tenant="UUID")
    fitted = fitted_transform(rows[["y"]])
    segments = {tenants[0].hex: segment(fitted, NearestCentre(np.zeros((1, 1))), 4)}
    assert labels_in(database, Model("any", fitted.features, segments, Names(), per="tenant")) == [4, -2]


def test_ties_zeros_the_exact_radius_and_values_whose_squares_underflow(database):
    grid = [(float(x), float(y)) for x in range(-3, 4) for y in range(-3, 4)]
    rows = pl.DataFrame([*grid, (1e-200, 1.0), (2.0, 5e-324), (1e60, 1e59)], ["x", "y"], orient="row")
    load(database, rows)
    points, covariances = np.array([[1.0, 0], [0, 1], [-1, 1e-300]]), np.array([[[1, 1e-290], [1e-290, 1]]] * 3)
    for rule in (
        *(NearestCentre(points, Metric.named(name)) for name in ("euclidean", "manhattan")),
        NearestCentre(np.array([[0.6, 0.8], [-1, 0]]), Metric.named("cosine")),
        NearestCentre(points[:2], Metric.named("minkowski", 3)),
        NearestExemplar(points, np.arange(3, dtype=np.int32), radius=2.0),
        NearestExemplar(np.empty((0, 2)), np.empty(0, np.int32), radius=2.0),
        GaussianScore(np.array([0.5, 0.3, 0.2]), points, covariances),
    ):
        transform = unscaled(rows)
        assert labels_in(database, model_of(transform, rule)) == list(
            segment(transform, rule).published(rule.assign(rows.to_numpy()).labels)
        ), rule


def test_rows_that_predict_refuses_are_not_labelled(database):
    rows = pl.DataFrame(
        {"x": [1, np.inf, 1, None], "y": [1.0] * 4, "v": [[1.0], [1.0], [1.0, 2.0], [1.0]]}, strict=False
    )
    load(database, rows)
    transform, rule = unscaled(rows[:1]), NearestCentre(np.ones((1, 3)))
    assert labels_in(database, model_of(transform, rule)) == [3, -2, -2, 3]
    assert labels_in(database, model_of(replace(transform, missing="fail"), rule)) == [3, -2, -2, -2]


def assert_reads_as(database, type_, literals, expected):
    """Each of `literals`, in a column of `type_`, is nearest to a centre at its expected value and not just beside."""
    database.execute(f'CREATE TABLE "my.table" (id INTEGER, x {type_})')
    database.execute(f"""INSERT INTO "my.table" VALUES {", ".join(map(str, enumerate(literals)))}""")
    rows = pl.DataFrame({"x": expected})
    transform = unscaled(rows)
    X = transform.apply(rows.drop_nulls()).X
    assert_parity(database, model_of(transform, NearestCentre(np.vstack([X, X - 1e-3, X + 1e-3]))), rows)


def test_an_interval_has_the_length_that_the_sources_read(database):
    literals = ["1 year 2 months 3 days", "-25 months", "400 days 30:15:07.25"]
    lengths = [(423, 0), (-750, 0), (400, 30 * 3600 + 907.25)]
    assert_reads_as(database, "INTERVAL", literals, [datetime.timedelta(*length) for length in lengths])


@pytest.mark.parametrize("type_", ["DATE", "TIMESTAMPTZ"])
def test_an_infinite_date_is_missing(database, type_):
    database.execute("SET TimeZone = 'UTC'")
    transform = replace(unscaled(pl.DataFrame({"x": [datetime.date(2024, 1, 1)], "y": [1]})), fill=np.array([2e4, 0]))
    database.execute(f'CREATE TABLE "my.table" (id INTEGER, x {type_}, y INTEGER)')
    database.execute("""INSERT INTO "my.table" VALUES (0, 'infinity', 0), (1, '-infinity', 0), (2, '1970-01-02', 0)""")
    assert labels_in(database, model_of(transform, NearestCentre(np.array([[2e4, 0], [0, 0]])))) == [5, 5, 3]


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
@pytest.mark.parametrize(
    ("type_", "literals", "expected"),
    [
        ("MONEY", ["1234.56", "-0.07"], [1234.56, -0.07]),
        ("FLOAT8[]", ["[0:1]={1,2}", "{3,4}"], [[1.0, 2.0], [3.0, 4.0]]),
    ],
)
def test_types_that_only_postgres_has(database, type_, literals, expected):
    assert_reads_as(database, type_, literals, expected)


def test_precomputed_distances(database):
    rows = pl.DataFrame({"a": [0.0, 2, 3], "b": [1.0, 1, 1], "c": [3.0, 1, 1.5]})
    load(database, rows)
    transform = replace(unscaled(rows), features=(Feature("distances", "distances", ("a", "b", "c")),))
    rule = NearestExemplar(np.array([0, 2]), np.array([0, 1], np.int32), 1.0, Metric.named("precomputed"))
    assert labels_in(database, model_of(transform, rule)) == [5, 3, -1]


def test_a_long_embedding(database):
    X = np.random.default_rng(0).normal(size=(12, 300))
    rows = pl.DataFrame({"embedding": X.tolist()})
    load(database, rows)
    assert assert_parity(database, model_of(unscaled(rows), NearestCentre(X[:2])), rows) == {3, 5}


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery"])
def test_cloud_dialects_give_the_same_labels_when_translated_back(dialect):
    rows = messy_table().drop("wait", "day", "local", "zoned", "vector")
    transform = fitted_transform(rows, logs=["price"])
    model = model_of(transform, NearestCentre(transform.apply(rows).X[50:54]))
    (statement,) = sqlglot.transpile(model_sql(model, "orders", dialect), dialect, "duckdb")
    with duckdb.connect() as connection:
        connection.register("orders", rows.to_arrow())
        assert [row[-1] for row in connection.execute(statement).fetchall()] == model.predict(rows)["cluster"].to_list()


@pytest.mark.parametrize(
    ("dialect", "phrases"),
    [
        ("snowflake", ['"SALES"."ORDERS"', "EXCLUDE", '"VECTOR"[0]', "ARRAY_SIZE"]),
        ("bigquery", ["`sales`.`orders`", "EXCEPT", "UNIX_MICROS(CAST(`day` AS TIMESTAMP))", "`vector`[0]"]),
    ],
)
def test_cloud_dialects_use_their_own_functions(dialect, phrases):
    transform = fitted_transform(messy_table()["day", "vector"])
    statement = model_sql(model_of(transform, NearestCentre(np.eye(3))), "sales.orders", dialect)
    assert [phrase for phrase in phrases if phrase not in statement] == []
    with pytest.raises(InputError, match=r'(?i)duration "wait"'):
        model_sql(model_of(fitted_transform(messy_table()[["wait"]]), NearestCentre(np.eye(1))), "orders", dialect)


def test_snowflake_reads_no_time_in_the_sessions_zone():
    transform = fitted_transform(messy_table()["day", "local"])
    statement = model_sql(model_of(transform, NearestCentre(np.eye(2))), "orders", "snowflake").upper()
    assert """('EPOCH_MICROSECOND', "LOCAL")""" in statement
    assert """('EPOCH_MICROSECOND', CAST("DAY" AS TIMESTAMPNTZ))""" in statement


def test_bigquery_takes_a_shorter_view_than_snowflake():
    rows = pl.DataFrame(np.zeros((1, 3)), ["x" * 30_000 + name for name in "abc"])
    transform = replace(unscaled(rows), features=tuple(Feature(name, "list") for name in rows.columns))
    model = model_of(transform, NearestCentre(np.eye(3)))
    assert 256_000 < len(model_sql(model, "orders", "snowflake")) < 10**6
    with pytest.raises(InputError, match="256 KB"):
        model_sql(model, "orders", "bigquery")


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "snowflake", "bigquery"])
@pytest.mark.parametrize("relation", ["ref('orders')", "{{ source('shop', 'orders') }}"])
def test_a_dbt_model_renders_to_the_plain_statement(dialect, relation):
    rows = pl.DataFrame({"{{ x }}": ["{% raw %}", "{# a\r\nb", "{{{ 1 }}", "_cf_relation"]})
    model = model_of(unscaled(rows), NearestCentre(np.eye(4)))
    quoted = "`T`" if dialect == "bigquery" else '"T"'
    template = jinja2.Template(model_sql(model, relation, dialect))
    assert template.render(ref=lambda *_: quoted, source=lambda *_: quoted) == model_sql(model, "T", dialect)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (NearestExemplar(np.zeros((5000, 2)), np.zeros(5000, np.int32)), "5,000 points"),
        (GaussianScore(np.full(20, 0.05), np.zeros((20, 100)), np.ones((20, 100, 100))), "terms"),
    ],
)
def test_too_large_a_model_is_refused(rule, cause):
    with pytest.raises(InputError, match=f"too large for SQL.*{cause}.*predict"):
        model_sql(model_of(unscaled(pl.DataFrame({"x": [1], "y": [1]})), rule), "orders")


def test_an_unknown_dialect_is_answered_with_the_nearest():
    with pytest.raises(InputError, match='Did you mean "postgres"'):
        model_sql(model_of(unscaled(pl.DataFrame({"x": [1]})), NearestCentre(np.eye(1))), "orders", "postgresql")
