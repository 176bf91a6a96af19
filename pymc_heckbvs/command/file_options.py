"""The options that say how a file is laid out."""

import argparse
import codecs

from pymc_heckbvs.command.group import Group


def add_file_options(parser: argparse.ArgumentParser) -> None:
    own, types = Group(parser, "reading FILE"), ["csv", "tsv", "stata", "excel", "parquet"]
    own.choice("--type", types, None, "default: by the name's ending, or else csv")
    add = own.add
    add("--separator", type=_separator, metavar="C", help="a character, tab or space (detected)")
    add("--decimal", type=_ascii, metavar="C", help="the decimal mark (detected)")
    add("--thousands", type=_character, metavar="C", help="the mark between thousands (detected)")
    add("--encoding", type=_encoding, metavar="NAME", help="such as cp1252 or utf-16 (utf-8)")
    add("--sheet", metavar="NAME", help="if several have the formulas' names")
    add("--skip-rows", type=_count, default=0, metavar="N", help="to pass over at the top")
    own.repeated("--na", "MARKER", "another marker of a blank, such as -999")
    own.switch("--no-default-na", "keep NA, N/A, NULL, . and the like as labels")
    own.switch("--no-value-labels", "read Stata's codes, not their labels")


def _character(text: str) -> str:
    if len(text) != 1:
        raise argparse.ArgumentTypeError(f"must be one character, not {text!r}")
    return text


def _ascii(text: str) -> str:
    if not text.isascii():
        raise argparse.ArgumentTypeError(f"must be an ASCII character, not {text!r}")
    return _character(text)


def _separator(text: str) -> str:
    return {"tab": "\t", r"\t": "\t", "space": " "}.get(text) or _ascii(text)


def _encoding(text: str) -> str:
    try:
        return codecs.lookup(text).name
    except LookupError:
        raise argparse.ArgumentTypeError(f"there is no encoding {text!r}") from None


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number, not {text!r}")
    return int(text)
