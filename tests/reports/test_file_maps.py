from hypothesis import given
from hypothesis import strategies as st

from dataspot.reports.file_maps import map_files
from dataspot.results import Witness
from tests.reports import samples

NAMES = [f"day={at // 4}/{at}.parquet" for at in range(12)]
POSITIONS = st.sets(st.integers(0, len(NAMES) - 1))


def states(file_map):
    return [state for _, cells in file_map.groups for state, _ in cells]


@given(st.lists(st.tuples(st.sampled_from(["pass", "fail"]), POSITIONS, POSITIONS), max_size=4))
def test_each_file_shows_the_gravest_thing_any_rule_saw(views):
    rules = [
        samples.rule(
            verdict,
            files_read=[(at, at + 1) for at in read],
            violations_by_file={NAMES[at]: 1 for at in bad},
        )
        for verdict, read, bad in views
    ]
    (file_map,), _ = map_files(samples.run(*rules, datasets=[samples.dataset(NAMES)]))

    def expected(at):
        verdicts = {verdict for verdict, _, bad in views if at in bad}
        if verdicts:
            return "fault" if "fail" in verdicts else "tolerated"
        return "read" if any(at in read for _, read, _ in views) else "unread"

    assert states(file_map) == [expected(at) for at in range(len(NAMES))]
    assert [label for label, _ in file_map.groups] == ["day=0", "day=1", "day=2"]


def test_one_bad_file_in_ten_thousand_shows():
    for per_folder, unit, cells in [(1, "10 files", 1000), (20, "a partition", 500)]:
        names = [f"day={at // per_folder}/{at}.parquet" for at in range(10_000)]
        rule = samples.rule("fail", files_read=[(0, 25)], violations_by_file={names[-1]: 3})
        (file_map,), strips = map_files(samples.run(rule, datasets=[samples.dataset(names)]))
        found = states(file_map)
        assert (file_map.unit, len(found), found[0], found[-1]) == (unit, cells, "read", "fault")
        assert found.count("partly") == 1
        assert file_map.worst == [("fault", names[-1], 3, 0)]
        assert strips[0].runs[-1] == ("fault", strips[0].cells - 1, 1)


def test_a_witness_in_another_dataset_marks_that_dataset():
    rule = samples.rule(
        "fail", files_read=[(1, 10**12)], witnesses=[Witness("a", dataset="stores")]
    )
    datasets = [samples.dataset(["a", "b"]), samples.dataset(["a", "b"], "stores")]
    maps, _ = map_files(samples.run(rule, datasets=datasets))
    assert [states(file_map) for file_map in maps] == [["fault", "unread"], ["unread", "read"]]
