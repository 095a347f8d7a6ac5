"""Words that tables use for one thing, in English and Chinese, so that a request in either finds its column."""

import re

from mnemobus.actors.lib.text.terms import CJK, fold, stem, terms

_GROUPS = """
    sales revenue turnover takings 销售 销售额 营收 营业额 收入 业绩 销货 流水;
    amount net 实收 实付 应收 成交额 金额 总额 总价 合计金额; order 订单 单据 成交;
    quantity qty units volume 数量 销量 件数 多少件; price 价格 单价 售价; cost 成本;
    profit margin 利润 毛利; expense spend spending 支出 费用 开销 花费;
    region area territory zone 地区 区域 大区; province state 省份; city town 城市;
    country nation 国家; store shop branch outlet 门店 店铺 分店;
    product item goods sku 产品 商品 货品 品名;
    category type kind class 类别 分类 品类 类型 种类; brand 品牌;
    channel 渠道;
    customer client buyer 客户 顾客 买家; supplier vendor 供应商;
    rep salesperson seller 销售员 业务员; employee staff 员工;
    department dept team 部门 团队; status 状态; inventory stock 库存; refund 退款 退货;
    discount 折扣; tax 税额; salary payroll wage 工资 薪资;
    budget 预算; invoice bill 发票 账单; payment 支付 付款;
    user member 用户 会员; visit traffic pageview 访问 流量 浏览量;
    weather 天气; temperature temp 温度 气温; precipitation rain rainfall 降水 降雨;
    wind 风速 风力; employment job 就业; score grade 成绩 分数;
    hours 工时; retail 零售; finance 财务; project 项目; survey 问卷
"""
_CONCEPTS = {
    stem(word) if word.isascii() else word: group.split()[0] for group in _GROUPS.split(";") for word in group.split()
}
_CHINESE = re.compile("|".join(sorted((word for word in _CONCEPTS if not word.isascii()), key=len, reverse=True)))
_EMPTY = frozenset(
    terms("data table file sheet report analyze analyse analysis csv xlsx json pdf excel 数据 表格 文件 报表 报告 分析")
)


def split_name(text: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_./\\-]+", " ", text)


def concepts(text: str) -> set[str]:
    """Return a text's words, with each that the glossary has as the first of its group."""
    text = fold(split_name(text))
    found = {_CONCEPTS[word] for word in _CHINESE.findall(text)}
    rest = (term for term in terms(_CHINESE.sub(" ", text)) if not re.fullmatch(rf"[{CJK}]|\d+", term))
    return found | {_CONCEPTS.get(term, term) for term in rest if term not in _EMPTY}
