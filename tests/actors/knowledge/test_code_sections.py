import pytest

from mnemobus.actors.knowledge.ingest.code_sections import definitions_in


@pytest.mark.parametrize(
    ("path", "source", "names"),
    [
        (
            "a.py",
            "LIMIT = 3\n@cache\ndef load(): ...\nclass 客户:\n    n = 1\n    def pay(self): ...",
            "LIMIT load 客户 客户.pay",
        ),
        ("a.js", "export const App = () => 1\nclass Cart {\n  add() {}\n}", "App Cart Cart.add"),
        ("a.ts", "export interface User { id: string }\nexport function find() {}", "User find"),
        ("a.go", "package a\ntype Cart struct{}\nfunc (c Cart) Add() {}", "Cart Add"),
        ("a.rs", "struct Cart;\nimpl Cart {\n  fn add() {}\n}", "Cart Cart Cart.add"),
        ("A.java", "package a;\nclass Cart {\n  int n;\n  void add() {}\n}", "Cart Cart.add"),
        ("a.c", "struct cart { int n; };\nstatic int *add(void) { return 0; }", "cart add"),
        ("a.lua", "function add() end", ""),
    ],
)
def test_definitions_are_found_by_name(path, source, names):
    assert [definition.name for definition in definitions_in(path, source)] == names.split()


def test_a_definition_starts_at_the_comment_above_it():
    source = "import os\n\n# 读取配置\ndef load():\n    pass\n"
    [definition] = definitions_in("a.py", source)

    assert source[definition.start : definition.end] == "# 读取配置\ndef load():\n    pass\n"
