"""Requests in which one clause asks for several built-in skills."""

from mnemobus.actors.lib.text.word_lists import phrases

CHAINS = {
    ("file-write", "git-commit"): phrases(
        """commit a new file.txt that says "x" | commit once file.txt has been overwritten with 2.0
        file.txt加一行“x”就提交 | 写好file.txt提交掉"""
    ),
    ("file-write", "email"): phrases(
        """mail a@example.com a new file.txt containing "x" | 把“x”存为file.txt发给a@example.com"""
    ),
    ("report-gen", "git-commit"): phrases("commit a Markdown report of data.csv | 把data.csv做成报告提交到仓库"),
    ("report-gen", "email"): phrases(
        """email a@example.com a PDF report of data.csv | send a@example.com an Excel report on this month's orders
        mail a sales report for last week to a@example.com | get a Markdown report about data.csv over to a@example.com
        给a@example.com发一份data.csv的PDF报告
        把上周的销售数据做成报表发给a@example.com
        出个Excel报告发到a@example.com
        做成PDF发给a@example.com"""
    ),
    ("data-analyzer", "email"): phrases(
        """email the top ten customers in data.csv to a@example.com | send a@example.com a summary of data.csv
        mail a@example.com the revenue by region | send the monthly trend of data.csv to a@example.com
        把data.csv的统计结果发给a@example.com
        给a@example.com发一下各地区的销售额汇总
        把销量前五的产品发邮件给a@example.com"""
    ),
    ("data-analyzer", "file-write"): phrases(
        """write a summary of data.csv to file.txt | save the sales totals by product in file.txt
        append the top five rows of data.csv by amount to file.txt | put the monthly trend from data.csv into file.txt
        把data.csv的分析结果写到file.txt | 把各产品的销量统计追加到file.txt | 在file.txt里加上data.csv的月度汇总"""
    ),
    ("data-analyzer", "remember"): phrases(
        """remember the best-selling product in data.csv | store the totals from data.csv in memory
        把data.csv里销售额最高的地区记下来 | 记住data.csv的汇总数字"""
    ),
    ("file-list", "email"): phrases(
        """email a listing of folder/ to a@example.com | send a@example.com the names of the files in folder/
        把folder/的文件列表发给a@example.com | 给a@example.com发一份目录清单"""
    ),
    ("file-list", "file-write"): phrases(
        """save the list of files in folder/ to file.txt | write a directory listing into file.txt
        把folder/下的文件清单写到file.txt | 把文件列表保存为file.txt"""
    ),
    ("file-search", "email"): phrases(
        """email every line that mentions "x" to a@example.com
        send a@example.com all the TODO comments in the code
        把项目里包含“x”的地方发给a@example.com"""
    ),
    ("file-search", "file-write"): phrases(
        """write all the lines containing "x" to file.txt | collect every TODO in the project into file.txt
        把代码里所有的“x”汇总到file.txt | 把搜索“x”的结果存到file.txt"""
    ),
    ("file-read", "file-write"): phrases(
        """append the contents of file.txt to other.txt | copy the text of file.txt into other.txt
        把file.txt的内容追加到other.txt | 把file.txt里的文字写进other.txt"""
    ),
    ("file-read", "remember"): phrases(
        """remember what file.txt says | memorize the contents of file.txt
        把file.txt的内容记住 | 记住file.txt里写的东西"""
    ),
    ("file-read", "email"): phrases(
        """paste the text of file.txt into an email to a@example.com
        把file.txt的内容作为正文发给a@example.com"""
    ),
    ("recall", "email"): phrases(
        """email a@example.com what I told you about the budget
        send what you remember about the launch to a@example.com
        把我之前说的预算发给a@example.com | 把你记得的上线计划发邮件给a@example.com"""
    ),
    ("recall", "file-write"): phrases(
        """write what you remember about the migration to file.txt | save what I told you about the budget in file.txt
        把我之前说过的部署流程写到file.txt | 把记忆里关于预算的内容存到file.txt"""
    ),
}
