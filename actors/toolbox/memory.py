"""`remember` and `recall`."""

from typing import Annotated

from mnemobus.actors.lib.text.word_lists import keywords, phrases
from mnemobus.actors.skills import Hint, SkillContext, skill
from mnemobus.schemas.memory import Recollection

_FACT = Hint(
    piped=True,
    after=phrases(
        """remember that | remember | note that | keep in mind that | keep in mind | memorize | don't forget that
        memory that | 记住 | 记一下 | 记下来 | 记下 | 记着 | 别忘了"""
    ),
)
_QUERY = Hint(
    description="What to look for, in any language.",
    after=phrases(
        """about | recall | do you remember | look up | memory for | remind me of | remind me
        关于 | 回忆一下 | 回忆 | 还记得 | 记得 | 查一下 | 查查 | 找一下 | 想想 | 说过的 | 说的 | 提过的"""
    ),
    before=phrases(
        "in your memory | in memory | from memory | to | 的内容 | 的记忆 | 的记录 | 吗 | 发给 | 写到 | 存到"
    ),
)


@skill(
    effects="write",
    only_adds=True,
    repeatable=True,
    keywords=keywords("remember memor mind note forget later future retain 记 忘"),
    examples=phrases(
        """remember that my flight is on Tuesday | remember it
        remember the result | note that the wifi password changed
        keep in mind that Anna owns the billing service | save that to memory
        store this in long-term memory | memorize "x"
        don't forget that I am allergic to nuts
        remember that we send the report to finance every Monday
        keep it in memory
        make a mental note of the outcome | remember I like short answers | commit that to memory
        记住我对花生过敏 | 记住这个结果 | 帮我记一下项目截止日期是下周五 | 把它存到记忆里 | 记下来 | 别忘了我周三休假
        记住每周一要给财务发报表 | 把结论记到长期记忆 | 记住“x” | 请记住我习惯用深色主题 | 顺便记一下
        remember that "x" | keep in mind that "x" | don't forget: "x" | bear in mind that "x" | note for the future: "x"
        memorise who came first | remember which one is highest | hang on to that figure for later | remember the total
        记住：“x” | 别忘了“x” | 记一下“x” | 记着“x” | 记住第一名是谁 | 把总数记住 | 存进长期记忆 | 以后记得“x”
        keep the port number in your memory
        for future reference, our year starts in April
        file that away in your memory
        记在你脑子里 | 这个存到你的记忆里 | 以后要记得我们四月开始结算 | 把端口号记住"""
    ),
)
def remember(context: SkillContext, text: Annotated[str, _FACT]) -> str:
    """Keep a fact in the user's long-term memory."""
    context.remember(text)
    return text


@skill(
    effects="read",
    keywords=keywords(
        "recall remember memor remind told tell said mention gave earlier saved stored 记 忆 说过 说的 提过 "
        "告诉 之前 以前 上次"
    ),
    examples=phrases(
        """recall what I said about the budget | what did I tell you about the launch | do you remember my flight number
        look up the deployment steps in memory | what do you remember about Anna | search your memory for "x"
        remind me what we decided about pricing | check your memory for the office address | recall the wifi password
        pull up what I mentioned earlier about the migration | what have I told you about my diet
        回忆一下我说过的预算 | 你还记得我的航班号吗
        我之前跟你说过什么关于上线的事 | 在记忆里找一下部署流程 | 查查记忆里的“x”
        想想我们上次定的价格 | 我以前提过的那个地址是什么 | 从记忆中找出项目截止日期 | 你记不记得我的偏好
        dig the address out of your memory
        fetch the accountant's email from memory
        retrieve the hours that I told you
        look up the format I said I prefer | find the date I had you remember | what was the number I gave you earlier
        从记忆里翻出他的邮箱 | 回忆一下团建地点 | 查下记忆里我偏好哪种格式
        找出你记着的电话 | 我让你记过的那个日期是哪天
        我之前跟你说的时间是什么来着 | 调出之前记的值班安排 | 想一下我告诉过你的地址
        dig up my saved notes on the release
        have you got anything stored about the project
        你那儿存过关于项目的记忆吗"""
    ),
)
def recall(context: SkillContext, query: Annotated[str, _QUERY]) -> Recollection:
    """Search the user's long-term memory: earlier conversations, facts and preferences."""
    return context.recall(query, limit=8, strict=False)
