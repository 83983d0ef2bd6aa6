from dataclasses import fields

import pytest

from clusterflow.clustering.algorithms import _RULES, rule_class
from clusterflow.data.model.features import Feature
from clusterflow.data.model.model import SegmentModel
from clusterflow.data.model.model_schema import StoredFeature, StoredSegment, StoredTransform
from clusterflow.data.model.transform import Transform


def field_names(kind):
    return {field.name for field in fields(kind)}


def test_the_schema_has_a_key_for_every_field_of_a_model():
    assert field_names(Feature) == set(StoredFeature.__annotations__)
    assert field_names(Transform) == {"features", *StoredTransform.__annotations__}
    assert field_names(SegmentModel) - set(StoredSegment.__annotations__) == {"names"}  # stored as cluster_names


@pytest.mark.parametrize("kind", _RULES)
def test_a_rule_lists_every_field_as_stored(kind):
    assert field_names(rule_class(kind)) == set(rule_class(kind).stored)
