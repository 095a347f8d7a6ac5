"""Words for oneself and for relatives, which the checks of whom a text is about go by."""

import re

from mnemobus.actors.lib.text.word_lists import by_first_word

FIRST_PERSON = re.compile(r"(?<![\w/.-])(?:i(?![/.]\w)|my|me|mine)\b|我(?!们)", re.IGNORECASE | re.ASCII)
_RELATIVES = """
    mother mom mum mama 妈妈 母亲 妈 老妈 我妈; father dad papa 爸爸 父亲 爸 老爸 我爸; parents 父母 爸妈;
    wife 妻子 老婆 太太 媳妇; husband 丈夫 老公; son 儿子; daughter 女儿 闺女; sister 姐姐 妹妹 姐 妹 我姐 我妹;
    brother 哥哥 弟弟 哥 弟 我哥 我弟; grandmother grandma granny 奶奶 外婆 姥姥 祖母;
    grandfather grandpa granddad 爷爷 外公 姥爷 祖父; uncle 叔叔 舅舅 伯伯; aunt auntie 姑姑 姨妈 小姨; nephew 侄子
    外甥;
    niece 侄女 外甥女; cousin 表哥 表弟 表姐 表妹 堂哥 堂弟 堂姐 堂妹; father-in-law 岳父 老丈人 公公;
    mother-in-law 岳母 丈母娘 婆婆; girlfriend 女朋友 女友; boyfriend 男朋友 男友; roommate flatmate 室友;
    neighbour neighbor 邻居; landlord landlady 房东; boss manager supervisor 老板 领导 上司 主管 经理;
    colleague coworker 同事
"""
RELATIVES = by_first_word(_RELATIVES)
"""Words for a person by their tie to the speaker, each mapped to one word for that tie.

An embedding puts "sister" as near to "brother" as "mom" is to "mother".
"""
