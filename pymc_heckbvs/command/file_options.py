"""The options that say how a file is laid out."""

import argparse
import codecs


def add_file_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading FILE").add_argument
    add(
        "--type",
        choices=["csv", "tsv", "stata", "excel", "parquet"],
        help="default: by the name's ending, or else csv",
    )
    add("--separator", type=_separator, metavar="C", help="a character, tab or space (detected)")
    add("--decimal", type=_ascii, metavar="C", help="the decimal mark (detected)")
    add("--thousands", type=_character, metavar="C", help="the mark between thousands (detected)")
    add("--encoding", type=_encoding, metavar="NAME", help="such as cp1252 or utf-16 (utf-8)")
    add("--sheet", metavar="NAME", help="if several have the formulas' names")
    add("--skip-rows", type=_count, default=0, metavar="N", help="to pass over at the top")
    add(
        "--na",
        action="append",
        default=[],
        metavar="MARKER",
        help="another marker of a blank, such as -999; repeatable",
    )
    add("--no-default-na", action="store_true", help="keep NA, N/A, NULL, . and the like as labels")
    add("--no-value-labels", action="store_true", help="read Stata's codes, not their labels")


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
