"""Messages that need no skill. They show the router what "none of these" looks like."""

from mnemobus.actors.lib.text.word_lists import phrases

BACKGROUND = phrases("""
hello there | thanks a lot | how are you doing | ok sounds good | see you later | who are you | that's funny
never mind | yes | no | sorry, my mistake | what do you think about that | great work on that one | I'm tired today
你好 | 谢谢你 | 最近怎么样 | 好的没问题 | 回头再聊 | 你是谁 | 哈哈太逗了
算了 | 不好意思我搞错了 | 今天好累 | 干得漂亮 | 晚安
what is the capital of Australia | why is the sky blue | who won the match last night | how long should I boil an egg
explain how a hash table works | what's the weather like tomorrow
which is better, Python or Go | what time is it in Tokyo
what does this error mean | how much is 15 percent of 80 | tell me about the Roman empire | what is a pivot table
澳大利亚的首都是哪里 | 天为什么是蓝色的 | 昨晚比赛谁赢了 | 红烧肉怎么做
解释一下什么是闭包 | 明天会下雨吗 | 哪个手机比较好 | 现在几点了
I live in Hamburg | my daughter is six years old | the server runs on port 8080 | we switched to Postgres last spring
my favourite editor is Emacs | the meeting is on Thursday
our sales team has twelve people | my email is name@example.com
this spreadsheet is a mess | the report looks fine to me | reading long files is boring | my inbox is overflowing
我住在成都 | 我女儿今年六岁 | 服务器端口是8080 | 我们去年换成了PostgreSQL
我最喜欢喝乌龙茶 | 会议改到周四了 | 我的邮箱是name@example.com
这个表格太乱了 | 报表看起来还行 | 写周报真烦 | 销售部有十二个人 | 我记性不太好 | 数据很重要
where do I live | what is my daughter's name | when is the meeting | 我住在哪里 | 我的生日是哪天 | 会议是什么时候
book a table for two tonight | order a taxi to the airport | play some jazz
set a timer for ten minutes | turn off the lights
transfer 50 dollars to my sister | schedule a meeting with the design team
call my mother | text Anna that I'm on my way
translate this into German | draw a picture of a cat | tell me a joke
write a short story about a dragon | write a sorting function
give me five ideas for a team outing | list the planets in order
name some good sci-fi books | generate a strong password
look up flights to Lisbon online | google the nearest pharmacy | find me a good restaurant | search for jobs in Berlin
analyze this poem for me | summarize the plot of Hamlet
compare cats and dogs as pets | read me today's news | check my inbox
delete file.txt | remove the folder/ directory
rename file.txt to file.md | move file.txt into folder/ | zip up folder/
copy the project to a USB stick | print file.pdf | upload data.csv to the cloud
download https://example.com | compress data.csv
push to the remote | push the commits to GitHub | pull the latest changes | merge this branch
revert the last commit | create a new branch | open a pull request
run the tests | install numpy | restart the server | deploy to production
fix this bug | refactor file.py | open the browser
remind me at five to leave | forget what I said | post this on Slack
send a text message to Tom | report a bug to the vendor
帮我订个今晚的餐厅 | 叫一辆去机场的车 | 放一首周杰伦的歌 | 十分钟后提醒我
把灯关了 | 给妈妈转五百块 | 约一下明天的会 | 给老张打个电话
发条微信给小李 | 发个短信告诉他我到了 | 翻译成英文 | 画一只猫 | 讲个笑话
写一篇关于春天的作文 | 写一个排序函数 | 帮我想几个产品名字
列出世界上最高的山 | 生成一个随机密码 | 上网查一下机票价格
搜索最新的科技新闻 | 找一家附近的咖啡店 | 分析一下这首诗的意境
分析一下我该不该换工作 | 总结一下三国演义的情节 | 比较一下猫和狗 | 看看我的收件箱
删除file.txt | 清空folder/目录 | 把file.txt改名为file.md
把file.txt移动到folder/ | 压缩folder/文件夹 | 打印file.pdf | 把data.csv上传到网盘
推送到远程分支 | 拉取最新代码 | 合并分支 | 回滚上一次提交
运行测试 | 安装依赖 | 重启服务器 | 部署到线上 | 修复这个问题 | 重构file.py | 打开浏览器 | 提交请假申请 | 忘掉我刚才说的
how much can a human memory hold | tips for a better memory
what are precision and recall | the process is out of memory
what is the difference between a commit and a push | is Excel better than CSV | what does a data analyst earn
what is year on year growth | who invented email | how big is a typical PDF | print file.pdf on the office printer
convert file.pdf to Word | merge these PDFs | sign file.pdf
open file.pdf in the browser | unsubscribe from this newsletter
search the web for a recipe | read a bedtime story | write me a poem
commit to a daily workout | recall the faulty product
set an alarm for seven | good commit messages matter | analytics is a crowded field | that report was too wordy
人的记忆能保持多久 | 怎么提高记忆力 | 内存不够用了 | 召回率是什么 | 同比和环比有什么不一样 | 数据分析师的前景怎么样
Excel比CSV好用 | 这份报告写得太啰嗦 | 提交记录清晰是好习惯 | 邮件是谁发明的 | 定个七点的闹钟 | 把file.pdf转成Word
合并这几个PDF | 百度一下菜谱 | 读个睡前故事 | 写首诗 | 提交作业 | 查一下快递 | 发个朋友圈 | 给照片修个图 | 查一下汇率
rename data.csv to data.csv | delete data.csv | move data.csv into folder/
copy data.csv to the server | encrypt data.csv
remind me in an hour to call | thanks, that is all for now
the search on that site is awful | I wish we had committed sooner
把data.csv重命名为data.csv | 删掉data.csv | 把data.csv移到folder/
复制一份data.csv | 给data.csv加密 | 这个网站的搜索很难用
""")
