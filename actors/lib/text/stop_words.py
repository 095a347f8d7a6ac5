"""The words that keyword search drops or merges. Stored indexes depend on them."""

from mnemobus.actors.lib.text.word_lists import by_first_word, word_set

ENGLISH_STOP_WORDS = word_set(
    """a about above after again against all also am an and any anything are aren't as at be because been
    before being below between both but by can can't cannot could couldn't did didn't do does doesn't doing
    don't done down during each either else even ever every few for from further had hadn't has hasn't have
    haven't having he her here hers herself him himself his how i if in into is isn't it its itself just let
    many me might mine more most much must my myself no nor not now of off on once only onto or other ought
    our ours ourselves out over own per please really same shall she should shouldn't so some something such
    than that the their theirs them themselves then there these they this those though through to too under
    until up upon us very was wasn't we were weren't what whatever when where whether which while who whom
    whose why will with won't would wouldn't yet you your yours yourself yourselves"""
)

CHINESE_STOP_WORDS = word_set(
    """的 了 着 过 吗 呢 吧 啊 呀 哦 嘛 啦 么 是 在 有 和 与 及 或 也 都 就 还 又 很 太 最 更 被 把 给 让 对 从 向 到
    为 以 于 而 但 并 之 其 这 那 个 些 我 你 您 他 她 它 们 咱 谁 哪 啥 几 不 没 要 会 能 得 地 请 来 去 再 才 呗
    我们 你们 他们 她们 它们 咱们 自己 这个 那个 这些 那些 这里 那里 这儿 那儿 这样 那样 一个 一下 一些 什么 怎么
    怎样 怎么样 为什么 为啥 如何 哪个 哪些 哪里 哪儿 哪种 哪家 哪天 哪年 哪位 哪款 多少 多久 多大 几个 几点 几号 何时
    是否 是不是 有没有 可以 可能 应该 已经 正在 还是 或者 但是 不过 因为 所以 如果 而且 然后 就是 没有 不是 请问
    现在 目前 非常 比较 真的 其实 来着 的话 关于 对于 时候"""
)

_IRREGULAR = """
    eat ate eaten; become became; begin began begun; bite bitten; break broke broken; bring brought;
    build built; buy bought; catch caught; choose chose chosen; come came; dig dug; draw drew drawn;
    drink drank drunk; drive drove driven; fall fell fallen; feed fed; feel felt; fight fought; find found;
    fly flew flown; forget forgot forgotten; freeze froze frozen; get got gotten; give gave given;
    go went gone goes; grow grew grown; hang hung; hear heard; hide hid hidden; hold held; keep kept;
    know knew known; lead led; learn learnt; lend lent; lose lost; make made; mean meant; meet met; pay paid;
    ride rode ridden; run ran; say said; see saw seen; seek sought; sell sold; send sent; shoot shot;
    show shown; sing sang sung; sit sat; sleep slept; speak spoke spoken; spend spent; stand stood;
    steal stole stolen; stick stuck; swim swam swum; take took taken; teach taught; tell told; think thought;
    throw threw thrown; understand understood; wake woke woken; wear wore worn; win won; write wrote written;
    child children; foot feet; man men; mouse mice; person people; tooth teeth; wife wives; woman women;
    color colour colours; favorite favourite favourites; center centre; theater theatre; license licence
"""
BASE_FORMS = by_first_word(_IRREGULAR)
"""Irregular forms and British spellings, which a stemmer cannot join to their base."""
