import pytest

from neyman.io.growing import Growing


@pytest.mark.parametrize("rewritten", [b"t,x\n", b"t,x\n3,7\n4,8\n5,9\n"], ids=["shorter", "longer"])
def test_a_file_that_is_overwritten_ends(rewritten, tmp_path):
    (log := tmp_path / "log.csv").write_bytes(b"t,x\n1,5\n")
    with Growing(log) as growing:
        buffer = bytearray(100)
        assert growing.readinto(buffer) == 8
        with log.open("ab") as more:
            more.write(b"2,6\n")
        assert buffer[: growing.readinto(buffer)] == b"2,6\n"
        log.write_bytes(rewritten)
        assert growing.readinto(buffer) == 0
