from examples import gymnasium_loop


def test_the_agent_learns_the_shortest_walk(capsys):
    gymnasium_loop.main()
    assert capsys.readouterr().out.endswith("last episode -13, best possible -13\n")
