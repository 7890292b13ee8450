"""The declarations of public headers, with their defaults, sizes, offsets and values."""

from collections.abc import Iterator
from pathlib import Path

from clang.cindex import AccessSpecifier, Cursor, CursorKind, Diagnostic, Index, TranslationUnit

from scripts.surface.binaries import output_of

RECORDS = {CursorKind.STRUCT_DECL, CursorKind.CLASS_DECL, CursorKind.UNION_DECL, CursorKind.CLASS_TEMPLATE}
FUNCTIONS = {
    CursorKind.FUNCTION_DECL,
    CursorKind.FUNCTION_TEMPLATE,
    CursorKind.CXX_METHOD,
    CursorKind.CONSTRUCTOR,
    CursorKind.CONVERSION_FUNCTION,
}
EXTENSIBLE = {"WeftPort"}  # Only weft makes one, so no program has its size compiled in.


def initial_value(cursor: Cursor) -> str:
    found = list(cursor.get_tokens())
    if not found or found[0].location.offset != cursor.extent.start.offset:
        return ""  # A macro declared it, and these are the macro's tokens.
    tokens = [token.spelling for token in found]
    start = next((place for place, token in enumerate(tokens) if token in ("=", "{")), len(tokens))
    value = "".join(tokens[start:]).removeprefix("=")
    return f" = {value}" if value else ""


def signature(function: Cursor) -> str:
    parameters = [child for child in function.get_children() if child.kind == CursorKind.PARM_DECL]
    listed = ", ".join(parameter.type.spelling + initial_value(parameter) for parameter in parameters)
    traits = {" const": function.is_const_method(), " static": function.is_static_method()}
    traits[" explicit"] = function.is_explicit_method()
    result = "" if function.kind == CursorKind.CONSTRUCTOR else f" -> {function.result_type.spelling}"
    return f"({listed}){''.join(word for word, holds in traits.items() if holds)}{result}"


def members(parent: Cursor, scope: str) -> Iterator[str]:
    for child in parent.get_children():
        yield from describe(child, scope)


def describe(cursor: Cursor, scope: str) -> Iterator[str]:
    if cursor.access_specifier in (AccessSpecifier.PRIVATE, AccessSpecifier.PROTECTED):
        return
    kind, name = cursor.kind, scope + cursor.spelling
    if kind == CursorKind.LINKAGE_SPEC:
        yield from members(cursor, scope)
    elif kind == CursorKind.NAMESPACE and cursor.spelling != "detail":
        yield from members(cursor, f"{name}::")
    elif kind in RECORDS and cursor.is_definition() and not cursor.is_anonymous():
        name = cursor.type.spelling.removeprefix("struct ") or name
        size = cursor.type.get_size()  # Negative for a template.
        yield f"{name}: {size} bytes" if size > 0 and name not in EXTENSIBLE else name
        yield from members(cursor, f"{name}::")
    elif kind == CursorKind.ENUM_DECL:
        yield from members(cursor, scope if cursor.is_anonymous() else f"{name}::")
    elif kind == CursorKind.ENUM_CONSTANT_DECL:
        yield f"{name} = {cursor.enum_value}"
    elif kind == CursorKind.CXX_BASE_SPECIFIER:
        yield f"{scope.removesuffix('::')} is a {cursor.type.spelling}"
    elif kind == CursorKind.FIELD_DECL:
        offset = f" at {bits // 8}" if (bits := cursor.get_field_offsetof()) >= 0 else ""
        if (declaration := cursor.type.get_declaration()).kind in RECORDS and declaration.is_anonymous():
            yield name + offset
            yield from members(declaration, f"{name}.")
        else:
            yield f"{name}: {cursor.type.spelling}{initial_value(cursor).removesuffix(' = {}')}{offset}"
    elif kind == CursorKind.VAR_DECL:
        yield f"{name}: {cursor.type.spelling}{initial_value(cursor)}"
    elif kind in (CursorKind.TYPEDEF_DECL, CursorKind.TYPE_ALIAS_DECL):
        if (meaning := cursor.underlying_typedef_type.spelling).split()[-1] != cursor.spelling:
            yield f"{name} = {meaning}"
    elif kind in FUNCTIONS and not cursor.is_deleted_method():
        yield name + signature(cursor)


def declarations(folder: Path, standard: str, headers: list[str]) -> Iterator[str]:
    """Layouts follow the platform's ABI, so Clang's are those of any compiler."""
    source = "all.cc" if "++" in standard else "all.c"
    # The package libclang lacks a compiler's own headers, such as stddef.h.
    options = [f"-std={standard}", f"-I{folder}", "-idirafter", output_of("cc", "-print-file-name=include").strip()]
    text = "".join(f'#include "{header}"\n' for header in headers)
    unit = Index.create().parse(source, options, [(source, text)], TranslationUnit.PARSE_SKIP_FUNCTION_BODIES)
    if errors := [str(found) for found in unit.diagnostics if found.severity >= Diagnostic.Error]:
        raise RuntimeError("\n".join(errors))
    for cursor in unit.cursor.get_children():
        if cursor.location.file and Path(cursor.location.file.name).is_relative_to(folder):
            yield from describe(cursor, "")
