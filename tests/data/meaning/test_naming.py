from clusterflow.data.meaning.naming import generate_names
from clusterflow.data.meaning.traits import Trait


def trait(column, level=None):
    return Trait(column, "category" if level else "number", "feature", level, "high", 0.9, 0.9, 0.3, False, None, level)


def test_names_are_words_however_columns_and_levels_are_spelt():
    traits = {0: [trait("yrs.since.phd")], 1: [trait("maritalStatus", "2. Married")], 2: [trait("pm2.5_level")]}
    names = generate_names(traits, by_terms=False, taken=())
    assert names == {0: "High yrs since phd", 1: "Marital status Married", 2: "High pm2.5 level"}
