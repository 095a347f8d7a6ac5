"""Words that an embedding cannot tell apart: relatives, and opposites."""

from mnemobus.actors.lib.text.word_lists import by_first_word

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
_OPPOSITES = """
    left 左 / right 右; min minimum 最小 最低 / max maximum 最大 最高; read 读 / write 写; upload 上传 / download 下载;
    frontend 前端 / backend 后端; dev development 开发 / staging 预发 / test testing 测试 / prod production 生产 线上;
    morning 早上 上午 / afternoon 下午 / evening night 晚上; work 工作 公司 / personal home 私人 个人 家里;
    primary 主库 / replica standby 备库 从库; client 客户端 / server 服务端; input 输入 / output 输出
"""
OPPOSITES = {
    word: (number, side)
    for number, entry in enumerate(_OPPOSITES.split(";"))
    for side, words in enumerate(entry.split("/"))
    for word in words.split()
}
"""Words that exclude each other, which an embedding also puts side by side: each one's set and side."""
