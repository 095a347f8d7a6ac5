"""Tells source code from prose, by the name of its file."""

from pathlib import PurePath

from mnemobus.actors.lib.text.word_lists import word_set

_CODE = word_set(
    """py pyi js jsx mjs ts tsx java kt scala go rs c h cc cpp hpp cs swift m
    rb php pl lua r sh bash zsh ps1 sql css scss
    vue svelte dart ex exs erl hs clj ml zig tf proto gradle cmake makefile dockerfile"""
)


def is_code(path: str) -> bool:
    file = PurePath(path.lower())
    return (file.suffix[1:] or file.name) in _CODE
