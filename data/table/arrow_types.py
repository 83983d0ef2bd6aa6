"""Arrow types with the same values as others, in a form that more libraries take."""

from collections.abc import Callable

import pyarrow as pa

_EXTENSION_NAME = b"ARROW:extension:name"


def is_extension(field: pa.Field) -> bool:
    """Whether a column has an extension type. One that no library has registered is named only in the metadata."""
    return isinstance(field.type, pa.BaseExtensionType) or _EXTENSION_NAME in (field.metadata or ())


def is_opaque(field: pa.Field) -> bool:
    """Whether a column has another library's extension type, such as a period or a geometry: its storage is a code."""
    name = getattr(field.type, "extension_name", None) or (field.metadata or {}).get(_EXTENSION_NAME, b"").decode()
    return bool(name) and not name.startswith("arrow.")


def storage_type(type_: pa.DataType) -> pa.DataType:
    """`type_` with each extension type in it, at any depth, replaced by the type that it stores."""
    if isinstance(type_, pa.BaseExtensionType):
        return storage_type(type_.storage_type)
    return _with_children(type_, storage_type)


def without_views(type_: pa.DataType) -> pa.DataType:
    """`type_` with ordinary strings and bytes for views of them, at any depth."""
    if pa.types.is_string_view(type_):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(type_) else _with_children(type_, without_views)


def decoded_type(type_: pa.DataType) -> pa.DataType:
    """`type_` with each dictionary in it, at any depth, replaced by the type of its values."""
    return decoded_type(type_.value_type) if pa.types.is_dictionary(type_) else _with_children(type_, decoded_type)


def _with_children(type_: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    if pa.types.is_dictionary(type_):
        return pa.dictionary(type_.index_type, change(type_.value_type), type_.ordered)
    children = [type_.field(index) for index in range(type_.num_fields)]
    fields = [pa.field(child.name, change(child.type), child.nullable) for child in children]
    if pa.types.is_struct(type_):
        return pa.struct(fields)
    if pa.types.is_map(type_):
        return pa.map_(*fields[0].type, keys_sorted=type_.keys_sorted)
    if pa.types.is_fixed_size_list(type_):
        return pa.list_(fields[0], type_.list_size)
    if pa.types.is_large_list(type_):
        return pa.large_list(fields[0])
    return pa.list_(fields[0]) if pa.types.is_list(type_) else type_
