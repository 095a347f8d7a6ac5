"""Examples of each type of request."""

from mnemobus.actors.lib.text.word_lists import phrases
from mnemobus.schemas.settings import RequestType

EXAMPLES: dict[RequestType, tuple[str, ...]] = {
    "knowledge_heavy": phrases(
        """what is a vector database | how does TLS work | explain the difference between a process and a thread
        why does inflation rise | when was the Suez Canal opened
        what does the refund policy say | who wrote Middlemarch
        how do I configure nginx as a proxy | which ports does the service use | what are the side effects of ibuprofen
        where in the docs is retention described
        what is the maximum upload size | define idempotence
        how long is delivery
        compare Postgres and MySQL | tell me about the Ming dynasty | what causes tides | is Python's sort stable
        what are the steps to apply for a visa | how are vaccines tested | what does error 403 mean | meaning of EBITDA
        什么是向量数据库 | TCP三次握手的原理是什么 | 解释一下进程和线程的区别 | 为什么会有四季 | 退货政策是怎么规定的
        如何配置nginx反向代理 | 这个接口的超时时间是多少 | 明朝是哪一年建立的 | 布洛芬有哪些副作用 | 介绍一下量子计算
        年假怎么计算 | 文档里关于备份是怎么说的 | 申请签证需要哪些材料
        403错误是什么意思 | 讲讲复利 | 黑洞是怎么形成的
        how do I undo something | how can I delete my account | where do I find the settings | can it run offline
        怎么删除账号 | 在哪里可以改设置 | 它支持离线使用吗"""
    ),
    "conversation": phrases(
        """hello | good morning, how are you | thanks, that helped | I had a rough day | I'm so excited about the trip
        what did I tell you earlier | do you remember my sister's name | what do you think of me | sorry, I was rude
        my cat kept me up all night | I feel nervous about tomorrow | haha, fair enough | what were we talking about
        go back to what you said before | I just got promoted | see you tomorrow
        can we just chat | that's not what I meant
        I miss my old friends | should I call her | what did you mean by that
        you are funny | I moved to Berlin last week
        你好 | 早上好，今天怎么样 | 谢谢你陪我聊天 | 今天好累啊 | 我有点紧张 | 你还记得我说过什么吗 | 我们刚才聊到哪了
        我家猫昨晚闹了一夜 | 哈哈，有道理 | 我升职了，好开心 | 晚安
        你觉得我该怎么办 | 最近心情不太好 | 你刚才那句话什么意思
        我不是这个意思 | 周末我去爬山了 | 想家了 | 你喜欢什么 | 我跟男朋友吵架了 | 随便聊聊吧"""
    ),
    "task_execution": phrases(
        """run the tests | fix the bug in login.py | analyze sales.csv and make a report | send the invoice to Ada
        convert this file to JSON | book a room for three o'clock | deploy to staging | rename these variables
        translate this paragraph into French | commit my changes
        delete the old logs | write a function that parses dates
        schedule a meeting for Monday | summarize this document
        sort the list by price | refactor the parser | restart nginx
        cancel my order | add an index to the users table
        export last month's orders | set a reminder for six | resize the images
        运行一下测试 | 修复登录页的bug | 分析今天的销售数据并生成报表
        把发票发给财务 | 把这个文件转成JSON | 订一间三点的会议室
        部署到测试环境 | 把这段话翻译成英文 | 提交代码 | 删除旧日志
        写一个解析日期的函数 | 帮我约周一的会 | 给表加个索引
        导出上个月的订单 | 取消我的订单 | 重启服务器 | 帮我整理这份会议记录
        批量压缩图片 | 明早七点提醒我 | 统计一下各部门人数"""
    ),
    "creative": phrases(
        """write a poem about autumn | make up a bedtime story
        give me ten names for a coffee shop | a slogan for our app
        brainstorm ideas for a team outing | compose a haiku | write song lyrics about leaving home | invent a villain
        draft a funny wedding toast | imagine a city under the sea | tell me an original joke | a limerick about a cat
        come up with a plot twist | write the opening of a mystery novel
        suggest themes for a party | a catchy title for my talk
        dream up a board game | write a dialogue between two robots
        pitch a film in one line | a birthday verse for mum
        写一首关于秋天的诗 | 编一个睡前故事 | 给咖啡店起十个名字 | 想一句广告语 | 头脑风暴一下团建的点子 | 写一副春联
        写一段离家的歌词 | 设计一个反派角色 | 来一段幽默的婚礼致辞 | 想象一座海底城市 | 编个段子 | 写一个悬疑小说的开头
        帮我想个有创意的标题 | 写一条朋友圈文案 | 构思一个短视频脚本
        作一首藏头诗 | 给孩子取个好听的名字 | 续写这个故事"""
    ),
}
