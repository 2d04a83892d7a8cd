"""Reading XML without its entities, and writing XML that any parser takes."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from segfuse.errors import InputError

FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def parse_xml(text: str) -> Element:
    if "<!ENTITY" in text:
        raise InputError("it declares XML entities, which are not read: export it again")
    try:
        return ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"not XML ({error})") from None


def as_xml(root: Element, *, declaration: bool = True) -> bytes:
    ElementTree.indent(root)
    text = FORBIDDEN.sub("\ufffd", ElementTree.tostring(root, "unicode"))
    return ('<?xml version="1.0" encoding="utf-8"?>\n' * declaration + text + "\n").encode()
