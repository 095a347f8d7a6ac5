"""Reading, listing, searching and writing files inside the project."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated

from mnemobus.actors.lib.language.secrets import MASK
from mnemobus.actors.lib.project_files import is_secret, walk
from mnemobus.actors.lib.text.charset import decode_text, encoding_of
from mnemobus.actors.lib.text.word_lists import phrases
from mnemobus.actors.skills import Hint, OutputPath, SkillContext, SkillError, skill
from mnemobus.actors.toolbox.safe_write import save

_MOST_LINES = 500
_LARGEST_SEARCHED = 10 << 20
_LINE_CHARACTERS = 300


def _bytes_of(path: Path, limit: int = -1) -> bytes:
    if path.exists() and not path.is_file():
        raise SkillError(f"{path} is not a file. Name a file, or ask to list the folder.")
    try:
        with path.open("rb") as file:
            return file.read(limit)
    except OSError as error:
        raise SkillError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


@skill(
    effects="read",
    examples=phrases(
        """read file.txt | open file.txt | show me file.txt | cat file.txt | print the contents of file.py
        what does file.txt say | what is in file.txt | display file.toml | let me see file.txt | pull up file.txt
        take a look at the text of file.txt | show the first lines of data.csv
        读取file.txt | 打开file.txt | 看看file.txt | 显示file.py的内容 | file.txt里写了什么 | 读一下file.txt
        查看file.toml | 把file.txt的内容给我看看 | 念一下file.txt
        open that file | show me the whole file | read the file that matches
        display it afterwards | print it back | view file.txt
        get the text out of file.txt | load file.txt | check what file.toml contains | go through file.txt
        打开那个文件 | 把文件读出来 | 把全文给我看看 | 读一遍命中的文件 | 瞅瞅file.txt
        读回来确认一下 | 取出file.txt的内容 | 展示file.txt
        print out file.txt | 把file.txt显示出来"""
    ),
)
def file_read(context: SkillContext, path: Path) -> str:
    """Read a text file in the project and show its content."""
    text = decode_text(_bytes_of(path, 4 * context.settings.skills.max_output_bytes + 4))
    if text is None:
        raise SkillError(f"{path} is not a text file. For a table, ask to analyze it.")
    return text.replace("\r\n", "\n")


@skill(
    effects="read",
    examples=phrases(
        """list the files | list the files in folder/ | ls | ls folder/
        what files are here | what's in the folder/ directory
        show me everything in this folder | which files does the project have | give me a directory listing
        what is inside folder/ | list all files under folder/ | get the file names in folder/
        列出文件 | 列一下folder/里的文件 | 这个目录下有哪些文件
        folder/里面有什么 | 看看当前文件夹有什么 | 显示目录内容
        folder/文件夹都有些啥 | 给我一份文件清单 | 看下folder/目录
        give me a rundown of the files here | enumerate the files under src
        see what the docs folder holds | show the file tree
        列一下src的文件 | 把文件夹里的文件名列出来 | tests里有哪些文件
        盘点一下folder/下的文件 | 罗列目录里的东西 | 都有什么文件
        anything in the uploads dir | 瞅瞅logs目录都有啥"""
    ),
)
def file_list(
    path: Path = Path(),
    recursive: Annotated[bool, Hint(when=("recursive", "recursively", "subfolders", "递归", "子目录"))] = False,
) -> str:
    """List the files in a folder of the project."""
    if not path.is_dir():
        raise SkillError(f"{path} is not a folder. Check the path.")
    if recursive:
        return _join_capped(str(file.relative_to(path)) for file in walk(path)) or "The folder is empty."
    entries = sorted(entry.name + "/" * entry.is_dir() for entry in path.iterdir() if entry.name != ".git")
    return _join_capped(iter(entries)) or "The folder is empty."


_QUERY = Hint(
    after=phrases(
        """for | grep | find | every | all | mentions | mention | mentions of | containing | contain | contains
        occurrences of | uses of | references to | where is | where does | where we use | search
        搜索 | 搜一下 | 搜下 | 搜搜 | 搜 | 查找 | 找一下 | 找找 | 找出
        包含 | 含有 | 用了 | 用到了 | 出现了 | 提到了 | 提到 | 所有的"""
    ),
    before=("in", "under", "across", "appear", "appears", "used", "defined", "to", "into", "的", "在", "出现", "这个"),
)


@skill(
    effects="read",
    examples=phrases(
        """search the project for "x" | grep "x" | grep for timeout in folder/
        find "x" in the files | find all TODO comments
        which files mention "x" | where is load_config used in the code | look for "x" in the repo | search for "x"
        find every occurrence of api_key in the source | look through the codebase for FIXME | scan folder/ for "x"
        在项目里搜索“x” | 搜一下“x” | 查找包含“x”的文件
        代码里哪里用到了load_config | 找找哪些文件提到了“x” | 全局搜索TODO
        在folder/里找“x” | 找出代码中所有的FIXME | “x”出现在哪些文件里 | 查一下源码里有没有“x”
        where do we call some_name | where is some_name set | does some_name show up anywhere in src | grep for file.log
        find all the places the code mentions some_name
        hunt down every use of "x" | which file defines some_name | locate "x"
        项目里哪些地方出现了some_name | 哪些文件用到了lodash | 检索所有deprecated
        找找some_name定义在哪个文件 | grep下some_name
        翻翻哪些文件里出现过“x” | 把代码中出现“x”的地方都找出来 | 搜FIXME | 谁调用了some_name | 全文检索“x”
        哪些文件引用了react | 有哪些文件包含“x” | which files import react"""
    ),
)
def file_search(context: SkillContext, query: Annotated[str, _QUERY], path: Path = Path()) -> str:
    """Search the project's files for a piece of text, and show the lines that have it."""
    if not path.exists():
        raise SkillError(f"{path} does not exist. Check the path.")
    return _join_capped(_matches(query.casefold(), path, context.root)) or f"No file has {query!r}."


def _matches(query: str, top: Path, root: Path) -> Iterator[str]:
    for path in walk(top):
        try:
            if is_secret(path) or not path.resolve().is_relative_to(root) or path.stat().st_size > _LARGEST_SEARCHED:
                continue
            text = decode_text(path.read_bytes()) or ""
        except OSError:
            continue
        if query in text.casefold():
            for number, line in enumerate(text.split("\n"), 1):
                if query in line.casefold():
                    yield f"{path.relative_to(root)}:{number}: {line.strip()[:_LINE_CHARACTERS]}"


def _join_capped(lines: Iterator[str]) -> str:
    shown = list(islice(lines, _MOST_LINES))
    if next(lines, None) is not None:
        shown.append(f"… and more; only the first {_MOST_LINES} are shown.")
    return "\n".join(shown)


_CONTENT = Hint(
    piped=True,
    after=phrases(
        """containing | saying | with the text | with the content | write | append | add | put
        内容是 | 内容为 | 内容 | 写上 | 加上 | 加一行 | 追加 | 写入 | 把"""
    ),
    before=("to", "into", "in", "at the end", "写到", "写入", "写进", "追加到", "加到", "存到", "保存到", "记到"),
)
_APPEND = Hint(when=("append", "appending", "add", "adding", "end of", "追加", "加", "末尾", "添", "记到"))


@skill(
    effects="write",
    examples=phrases(
        """write "x" to file.txt | append "x" to file.txt | save it to file.txt | save the output as file.txt
        put that in file.txt | add a line "x" to file.txt
        create file.txt containing "x" | dump the results into file.txt
        store them in file.txt | add the matches to the end of file.txt
        write hello world into file.txt | jot "x" down in file.txt
        make a new file file.txt with the text "x" | overwrite file.txt with "x" | copy it into file.txt
        把“x”写入file.txt | 保存到file.txt | 结果写到file.txt里 | 追加到file.txt
        在file.txt里加上“x” | 新建file.txt写上“x”
        存成file.txt | 把内容写进file.txt | 往file.txt末尾添一句“x”
        把“x”记到file.txt | 输出到file.txt | 创建file.txt内容为“x”
        put some_name in file.txt | tack DEBUG=1 onto file.toml
        stick it in file.txt | new file file.txt, contents: "x"
        results into file.txt | make file.txt with the lines one, two, three
        add that value to file.txt | log it in file.txt
        slap "x" at the bottom of file.txt | write them there
        replace the text of file.txt with 2.0 | record the total in file.txt
        file.txt加一条：“x” | 建个file.txt，内容是“x” | 补到file.txt后面
        file.txt塞个folder/进去 | 写上预算和招聘两项 | 写进去
        整理到file.txt里 | file.toml后面加上timeout=30 | 把1.0写进file.txt
        往file.txt末尾补上总额 | 存一份到file.txt | 落到file.txt"""
    ),
)
def file_write(path: OutputPath, content: Annotated[str, _CONTENT], append: Annotated[bool, _APPEND] = False) -> Path:
    """Write text to a file in the project, or append it."""
    if MASK in content and not append and path.exists() and MASK.encode() not in _bytes_of(path):
        raise SkillError(
            f"The text has {MASK} where a value was masked, so {path} was left as it is. Edit that file by hand."
        )
    earlier = _bytes_of(path) if append and path.exists() else b""
    text = content if content.endswith("\n") else content + "\n"
    if not earlier:
        save(path, text.encode())
        return path
    # Added text follows the file's own encoding and line ends.
    encoding = encoding_of(earlier)
    if encoding is None:
        raise SkillError(f"{path} is not a text file, so nothing was added to it.")
    earlier_text = earlier.decode(encoding, errors="replace")
    text = ("" if earlier_text.endswith("\n") else "\n") + text
    without_mark = {"utf-8-sig": "utf-8", "utf_16": "utf-16-be" if earlier[0] == 0xFE else "utf-16-le"}
    line_end = "\r\n" if "\r\n" in earlier_text else "\n"
    try:
        save(path, earlier + text.replace("\n", line_end).encode(without_mark.get(encoding, encoding)))
    except UnicodeError as error:
        raise SkillError(f"{path} is in {encoding}, which cannot hold this text. Convert it to UTF-8.") from error
    return path
