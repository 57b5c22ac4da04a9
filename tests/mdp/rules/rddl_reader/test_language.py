"""Each part of RDDL on a model that is small enough to work out by hand, and each mistake that can be made in one."""

import math
import shutil
import subprocess
import sys

import pytest

import tabplan_spec as tp
from tabplan_spec.spec.gallery import FOLDER
from tests.mdp.rules.worlds import outcomes_of, problem_of

DOMAIN = """domain shop {
    types { item : object; cheer : { @low, @mid, @high }; };
    pvariables {
        PRICE(item) : { non-fluent, real, default = 1.0 };
        WORTH(cheer) : { non-fluent, int, default = 0 };
        stock : { state-fluent, int, default = 2 };
        mood : { state-fluent, cheer, default = @mid };
        coin : { interm-fluent, bool };
        order : { action-fluent, int, default = 0 };
        open : { action-fluent, bool, default = true };
    };
    cpfs {
        coin = Bernoulli(0.25);
        stock' = stock + order - (open ^ coin ^ stock > 0);
        mood' = if (coin) then @high else mood;
    };
    reward = 0;
    action-preconditions { order >= 0; order + stock <= 3; };
    state-invariants { stock >= 0 ^ stock < 4; };
}
"""
INSTANCE = """instance today {
    domain = shop;
    objects { item : { tea, jam, oil }; };
    non-fluents { PRICE(jam) = 4.0; PRICE(oil) = 2.5; WORTH(@mid) = 3; WORTH(@high) = 5; };
    horizon = pos-inf;
    discount = 0.5;
}
"""
START = "stock=2,mood=@mid"


@pytest.fixture
def shop(tmp_path):
    def load(old="", new="", **keys):
        for name, text in (("domain.rddl", DOMAIN), ("today.rddl", INSTANCE)):
            (tmp_path / name).write_text(text.replace(old, new) if old else text)
        mdp = {"kind": "file", "path": "domain.rddl", "instance": "today.rddl", **keys}
        return tp.load({"tabplan": 1, "mdp": mdp, "agents": {"q": "q-learning"}}, root=tmp_path)

    return load


def table_of(spec):
    return tp.Mdp.from_spec(spec).table


def test_an_intermediate_fluent_is_drawn_once_and_actions_are_named_by_what_they_set(shop):
    table = table_of(shop())
    allowed = [table.action_name(pair) for pair in table.pairs(table.states.find(START))]
    assert allowed == ["noop", "order=1", "~open", "order=1, ~open"]
    assert outcomes_of(table, START, "noop")[0] == {START: 0.75, "stock=1,mood=@high": 0.25}
    assert outcomes_of(table, START, "order=1, ~open")[0] == {"stock=3,mood=@mid": 0.75, "stock=3,mood=@high": 0.25}
    assert len(table.actions) == 4 * 2
    assert len(table_of(shop("horizon", "max-nondef-actions = 1; horizon")).actions) == 1 + 3 + 1


@pytest.mark.parametrize(
    ("reward", "mean"),
    [
        ("stock' * (mood' == @high) + WORTH(mood')", 0.25 * (1 + 5) + 0.75 * 3),
        ("switch (mood') { case @high : 8, default : stock }", 0.25 * 8 + 0.75 * 2),
        ("[avg_{?i : item} PRICE(?i) * stock] + [max_{?i : item} PRICE(?i) - stock]", 5 + 2),
        ("PRICE(argmin_{?i : item} abs[PRICE(?i) - stock]) + PRICE(tea)", 2.5 + 1),
        ("prod_{?i : item} if (PRICE(?i) > 2) then stock else 1", 4),
        ("prod_{?i : item} Bernoulli(0.5)", 1 / 8),
        ("WORTH(UnnormDiscrete_{?l : cheer} (WORTH(?l) + stock))", (3 * 5 + 5 * 7) / 14),
        ("Discrete(cheer, @high : stock / 10, @low : 1 - stock / 10) == @high", 0.2),
        ("Binomial(stock, 0.3) + Poisson(1.5) + Geometric(0.25)", 0.6 + 1.5 + 4),
        ("NegativeBinomial(stock, 0.25)", 2 * 0.75 / 0.25),
        ("div[-7, stock + 1] + mod[-7, stock + 1] + sgn[1 - stock] + pow[stock, 3] + floor[stock / 3]", -3 + 2 - 1 + 8),
        ("ln[stock + 1] + hypot[stock, 1] + cos[0]", math.log(3) + math.sqrt(5) + 1),
        ("(coin <=> open) + 2 * (coin => ~open) + (if (stock > 5) then 1 / 0 else 0)", 0.25 + 2 * 0.75),
    ],
)
def test_expressions_have_the_means_worked_by_hand(shop, reward, mean):
    table = table_of(shop("reward = 0", f"reward = {reward}"))
    assert outcomes_of(table, START, "noop")[1] == pytest.approx(mean)


def test_the_counts_of_a_multinomial_come_from_one_draw(tmp_path):
    (tmp_path / "urns.rddl").write_text("""domain urns {
        types { urn : object; };
        pvariables {
            CHANCE(urn) : { non-fluent, real, default = 0.25 };
            BALLS : { non-fluent, int, default = 2 };
            held(urn) : { state-fluent, int, default = 0 };
        };
        cpfs { held'(?u) = Multinomial[?u](BALLS, CHANCE(_)); };
        reward = held'(a) * held'(b);
    }
    instance two { objects { urn : { a, b }; }; non-fluents { CHANCE(b) = 0.75; }; discount = 0.5; }""")
    outcomes, reward = outcomes_of(table_of(tp.load(tmp_path / "urns.rddl")), "held(a)=0,held(b)=0")
    chances = {f"held(a)={a},held(b)={2 - a}": sixteenths / 16 for a, sixteenths in enumerate([9, 6, 1])}
    assert (outcomes, reward) == (pytest.approx(chances), pytest.approx(6 / 16))


def test_an_instance_with_its_own_non_fluents_takes_none_from_the_domains_file(shop):
    other = "non-fluents other { objects { item : { egg }; }; }\ndomain shop"
    spec = shop(DOMAIN, DOMAIN.replace("domain shop", other).replace("reward = 0", "reward = sum_{?i : item} 1"))
    assert outcomes_of(table_of(spec), START, "noop")[1] == 3


def test_formulas_name_ground_fluents_and_actions():
    def agent_of(written):
        spec = {"tabplan": 1, "mdp": {"kind": "file", "path": "irrigation.rddl"}, "agents": {"it": written}}
        return tp.agent(tp.load(spec, root=FOLDER), "it")

    def follower(rule):
        return agent_of({"act": {"kind": "fixed", "policy": {"rule": {"action": rule}}}})

    moist = "soil(beans)=@moist,soil(leeks)=@moist,soil(thyme)=@moist,tank=3,period=1"
    dry = moist.replace("@moist", "@dry", 1)
    agent = follower("water(beans) if soil( beans ) == @dry and tank-1 >= 0 else noop")
    assert [agent.act(dry), agent.act(moist)] == ["water(beans)", "noop"]
    learner = agent_of({"preset": "q-learning", "initial_value": "tank + 10 * (soil(beans) == '@dry')"})
    assert [learner.action_values(state)["noop"] for state in (dry, moist)] == [13, 3]
    assert "`soil(beans)`" in problem_of(lambda: follower("noop if soil(bean) == @dry else noop")).hint


def test_termination_and_the_specs_own_horizon(shop):
    ending = "reward = 0;", "reward = 1; termination { mood == @high; };"
    assert tp.solve(shop(*ending)).start_value == pytest.approx(1 / (1 - 0.5 * 0.75))
    assert tp.solve(shop(*ending, horizon=2, discount=1)).start_value == pytest.approx(1.75)


@pytest.mark.parametrize(
    ("old", "new", "code", "where"),
    [
        ("state-fluent, int", "state-fluent, real", "real-valued", "domain.rddl:6:9"),
        ("interm-fluent", "observ-fluent", "hidden-state", "domain.rddl:8:9"),
        ("Bernoulli(0.25)", "Normal(0, 1) > 0", "real-valued", "domain.rddl:13:16"),
        ("Bernoulli(0.25)", "Bernoulli(1.25)", "bad-distribution", "domain.rddl:13:16"),
        ("Bernoulli(0.25)", "Discrete(cheer, @low : 0.5) == @low", "bad-distribution", "domain.rddl:13:16"),
        ("Bernoulli(0.25)", "mood' == @low", "circular", "domain.rddl:"),
        ("Bernoulli(0.25)", "$system[](stock)", "unsupported", "domain.rddl:13:16"),
        ("reward = 0;", "reward = 0", "bad-syntax", "domain.rddl:18:5"),
        ("reward = 0;", "reward = 0 # 1;", "bad-syntax", "domain.rddl:17:16"),
        pytest.param("reward = 0;", f"reward = {'9' * 5000};", "bad-number", "domain.rddl:17:14", id="long number"),
        ("reward = 0;", "reward = 1e-3;", "bad-syntax", "domain.rddl:17:15"),
        ("Bernoulli(0.25)", "Multinomial[?i](stock, PRICE(_))", "wrong-type", "domain.rddl:13:9"),
        ("reward = 0;", "reward = stok;", "unknown-name", "domain.rddl:17:14"),
        ("reward = 0;", "reward = PRICE(?i);", "unknown-name", "domain.rddl:17:20"),
        ("reward = 0;", "reward = PRICE(mood);", "wrong-type", "domain.rddl:17:20"),
        ("reward = 0;", "", "missing-key", "domain.rddl:1:1"),
        ("order >= 0;", "", "bad-variable", "domain.rddl:9:9"),
        ("order >= 0;", "order >= 0; coin;", "wrong-type", "domain.rddl:18:40"),
        ("stock < 4", "stock < 3", "out-of-range", "domain.rddl:14:18"),
        ("stock < 4;", "stock < 4; mood ~= @high;", "broken-invariant", "domain.rddl:19:48"),
        ("PRICE(jam)", "PRICE(ham)", "unknown-name", "today.rddl:4:19"),
        ("= 3; WORTH", "= 3.5; WORTH", "wrong-type", "today.rddl:4:55"),
        ("discount = 0.5;\n}", "discount = 0.5;", "bad-syntax", "today.rddl:6:19"),
    ],
)
def test_a_mistake_is_reported_where_it_stands(shop, old, new, code, where):
    problem = problem_of(lambda: table_of(shop(old, new)))
    assert problem.code == code
    assert where in problem.where


def test_an_instance_is_needed_and_a_start_is_not_taken(shop):
    assert "instance:" in problem_of(lambda: shop(instance=None)).hint
    assert problem_of(lambda: shop(start=START)).code == "unknown-key"


def test_a_saved_agent_holds_both_files(shop, tmp_path):
    agent = tp.agent(shop("reward = 0", "reward = PRICE(jam)"), "q")
    agent.observe(START, "order=1", 4.0, "stock=3,mood=@mid")
    agent.save(tmp_path / "saved")
    for path in tmp_path.glob("*.rddl"):
        path.unlink()
    assert tp.load_agent(tmp_path / "saved").action_values(START) == agent.action_values(START)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_read_however_it_was_saved(tmp_path, encoding):
    text = f"// Le café, à l'aube\n{DOMAIN}{INSTANCE}".replace("reward = 0", "reward =\N{NO-BREAK SPACE}PRICE(jam)")
    (tmp_path / "shop.rddl").write_text(text, encoding, newline="\r\n")
    assert outcomes_of(table_of(tp.load(tmp_path / "shop.rddl")), START, "noop")[1] == 4


def test_reading_prints_nothing(tmp_path):
    shutil.copy(FOLDER / "irrigation.rddl", tmp_path)
    code = "import tabplan_spec as tp; tp.load('irrigation.rddl')"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True)
    assert (done.stdout, done.stderr, [path.name for path in tmp_path.iterdir()]) == (b"", b"", ["irrigation.rddl"])
