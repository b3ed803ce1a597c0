"""What is filled in on a PDF's form, which is no part of a page's own text."""

import ctypes
from collections.abc import Callable
from typing import Any

import pypdfium2.raw as raw  # type: ignore[import-untyped]

_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_TICKED = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_CHOSEN = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)


def filled_fields(document: Any, page: Any) -> list[str]:
    """`name: value` for each that a viewer shows."""
    if not document.formenv:
        return []
    lines = []
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        widget = raw.FPDFPage_GetAnnot(page, index)
        try:
            if value := _value(document.formenv, widget):
                name = _text(raw.FPDFAnnot_GetFormFieldName, document.formenv, widget)
                lines.append(f"{name}: {value}")
        finally:
            raw.FPDFPage_CloseAnnot(widget)
    # One field may be drawn in several places.
    return list(dict.fromkeys(lines))


def _value(form: Any, widget: Any) -> str:
    if raw.FPDFAnnot_GetFlags(widget) & _UNSEEN:
        return ""
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    if kind in _TICKED and raw.FPDFAnnot_IsChecked(form, widget):
        return _text(raw.FPDFAnnot_GetFormFieldExportValue, form, widget)
    if kind in _CHOSEN:
        return _labels(form, widget) or _text(raw.FPDFAnnot_GetFormFieldValue, form, widget)
    if kind != raw.FPDF_FORMFIELD_TEXTFIELD:
        return ""
    if raw.FPDFAnnot_GetFormFieldFlags(form, widget) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
        return ""
    return _text(raw.FPDFAnnot_GetFormFieldValue, form, widget)


def _labels(form: Any, widget: Any) -> str:
    """The value itself may be a code, and is only the first of several choices."""
    return ", ".join(
        _text(raw.FPDFAnnot_GetOptionLabel, form, widget, index)
        for index in range(raw.FPDFAnnot_GetOptionCount(form, widget))
        if raw.FPDFAnnot_IsOptionSelected(form, widget, index)
    )


def _text(get: Callable[..., int], *of: Any) -> str:
    size = get(*of, None, 0)
    buffer = ctypes.create_string_buffer(size)
    get(*of, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return "\n".join(buffer.raw[:-2].decode("utf-16-le", "replace").strip().splitlines())
