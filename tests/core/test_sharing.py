from selftaught.core.blocks import LOCAL, free_cores
from selftaught.core.cpu import CORES


def cores_of(count):
    return list(LOCAL.map(lambda _: free_cores(), iter(range(count))))


def test_a_lone_block_gets_every_core_and_many_get_one_each():
    assert [cores_of(count) for count in (0, 1, 5)] == [[], [CORES], [1] * 5]


def test_a_map_within_a_map_keeps_its_order_and_its_one_core():
    assert list(LOCAL.map(cores_of, (1, 3, 2))) == [[1], [1, 1, 1], [1, 1]]
